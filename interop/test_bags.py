"""An export of bags in lerobot's own reader and trainer."""

from lerobot.datasets.lerobot_dataset import LeRobotDataset

from interop.recordings import FORMAT
from interop.test_exports import train
from interop.training import losses, run
from robo_assets.samples.bags import JOINTS, arm_bag
from robo_assets.samples.scene import read_number


def test_act_trains_on_bags_by_the_mapping_that_inspect_drafts(tmp_path):
    bags, mapping, out = tmp_path / "bags", tmp_path / "mapping.toml", tmp_path / "merged"
    arm_bag(seed=0).write(bags / "take_0")
    arm_bag(seed=1).write(bags / "take_1", "SQLITE3")
    arm_bag(seed=2, ros=1).write(bags / "take_2.bag")
    drafted = run("robo-assets", "inspect", bags).splitlines()
    mapping.write_text("\n".join(line for line in drafted if not line.startswith("note:")))
    run("robo-assets", "export", bags, "--config", mapping, "--to", FORMAT, "--out-dir", out)
    dataset = LeRobotDataset("local/bags", out, video_backend="pyav")
    assert len(dataset) == 3 * 45 and dataset.features["action"]["names"] == list(JOINTS)
    for index in (0, 52, 134):
        picture = dataset[index]["observation.images.wrist"].permute(1, 2, 0).numpy() * 255
        assert read_number(picture) == index % 45
    assert len(losses(train(out, tmp_path))) == 4
