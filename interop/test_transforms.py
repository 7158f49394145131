"""An export of two robots, cropped and with relative actions, in lerobot's reader and trainer."""

import math

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from interop.recordings import FORMAT
from interop.test_exports import train
from interop.training import losses, run
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.lerobot import SampleDataset

CONFIG = """
[sets.both]
cameras = { scene = ["image", "cam_high"] }
crop = { scene = [0, 8, 48, 48] }
task = "Fold."
relative_actions = [0, 1, 2]
pad_to = 16
"""


def test_act_trains_on_a_six_joint_and_a_fourteen_joint_robot(tmp_path):
    arm, out, config = SampleDataset(fps=50), tmp_path / "both", tmp_path / "both.toml"
    arm.write(tmp_path / "arm")
    write_aloha(tmp_path / "aloha/episode_0.hdf5", cameras=["cam_high"], size=(48, 64))
    config.write_text(CONFIG)
    folders = tmp_path / "arm", tmp_path / "aloha"
    run("robo-assets", "export", *folders, "--config", config, "--to", FORMAT, "--out-dir", out)

    dataset = LeRobotDataset("local/both", out, video_backend="pyav")
    samples = [dataset[index] for index in range(len(dataset))]
    assert {int(sample["mask.action"].sum()) for sample in samples} == {6, 14}
    first = next(sample for sample in samples if sample["mask.state"].sum() == 6)
    expected = np.pad(arm.action(0)[0], (0, 10))
    expected[:3] -= arm.state(0)[0, :3]
    assert np.array_equal(first["action"], expected)
    assert first["observation.images.scene"].shape == (3, 48, 48)
    real = [sample["action"][13] for sample in samples if sample["mask.action"][13]]
    assert np.isclose(dataset.meta.stats["action"]["mean"][13], np.mean(real), atol=1e-6)
    trained = losses(train(out, tmp_path))
    assert len(trained) == 4 and all(map(math.isfinite, trained))
