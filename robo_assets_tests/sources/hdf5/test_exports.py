import h5py
import numpy as np
import pytest

from robo_assets.samples import hdf5 as samples
from robo_assets.samples.scene import draw
from robo_assets_tests.exported import Exported

BOTH = '[sets.all]\ntask = "fold"\nrecorded_fps = 50\nexport = ["lerobot_v3", "lerobot_v21"]\n'


@pytest.mark.parametrize(
    ("write", "options", "cameras", "task", "fps"),
    [
        (samples.write_aloha, {"jpeg": True, "mobile": True}, samples.ALOHA_CAMERAS, "fold", 50),
        (samples.write_libero, {"demos": [0]}, samples.LIBERO_CAMERAS, samples.LIBERO_TASK, 20),
        (
            samples.write_robocasa,
            {"demos": [0]},
            samples.ROBOCASA_CAMERAS,
            samples.ROBOCASA_TASK,
            20,
        ),
    ],
)
def test_each_layout_reaches_both_exports(lab, write, options, cameras, task, fps):
    write(lab.raw / "hdf5/x/0.hdf5", **options)
    lab.configure(BOTH)
    assert set(lab.build().outcomes.values()) == {"built"}
    for asset in ("lerobot_v3", "lerobot_v21"):
        exported = Exported(lab.out / asset / "all")
        assert exported.info["fps"] == fps
        for view, camera in enumerate(cameras):
            assert exported.shown(0, camera) == list(range(12))
            picture = exported.pictures(0, camera)[5].astype(int)
            assert np.abs(picture - draw(5, *picture.shape[:2], view=view)).mean() < 8
    assert exported.json("meta/tasks.jsonl")["task"] == task
    assert ("base_action" in exported.rows[0]) == ("mobile" in options)


def test_a_demo_that_is_added_to_a_file_encodes_only_itself(lab):
    lab.configure('[sets.all]\nexport = ["lerobot_v3"]')
    for demos in ([0], [0, 1]):
        samples.write_robomimic(lab.raw / "hdf5/lift.hdf5", demos=demos, cameras=["agentview"])
        jobs = [type(call.job).__name__ for call in lab.build().calls]
        assert jobs.count("WriteVideo") == 1


def test_a_set_does_without_a_broken_camera(lab):
    with h5py.File(samples.write_aloha(lab.raw / "hdf5/x/0.hdf5"), "a") as file:
        file["observations/images/cam_low"] = np.zeros((3, 8, 8, 3), np.uint8)
    lab.configure(BOTH + 'cameras = { top = "cam_high" }')
    lab.build()
    assert Exported(lab.out / "lerobot_v3/all").shown(0, "top") == list(range(12))


def test_the_command_takes_single_files_and_asks_for_their_task(lab, tmp_path):
    files = [samples.write_aloha(tmp_path / f"fold/ep_{n}.hdf5", seed=n) for n in range(2)]
    words = [
        "export",
        files[1],
        "--to",
        "lerobot_v3",
        "--out-dir",
        tmp_path / "out",
        "--workers",
        1,
    ]
    refused = lab.cli(*words, home=False)
    assert refused.exit_code == 1 and 'files."fold/*".task' in refused.stderr
    done = lab.cli(*words, "--task", "fold", home=False)
    assert done.exit_code == 0 and "warning" not in done.stderr, done.stderr
    assert Exported(tmp_path / "out").sources == ["hdf5/fold/ep_1.hdf5"]
