"""An export to RLDS or Zarr, read again with no config, gives the set that it was made from."""

import json
import shutil

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.samples import rlds
from robo_assets.samples import zarr as replay_buffers
from robo_assets_tests.accounted import STEPS, add_column, add_fields, aloha, refusal
from robo_assets_tests.exported import export
from robo_assets_tests.exports.test_language import with_language
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.lerobot_datasets import Written

pytestmark = pytest.mark.parametrize("to", ["rlds", "zarr"])


def read_back(lab, to, settings="", share="s"):
    """A second home, whose only recording is the export."""
    lab.configure(f'[sets.s]\nexport = ["{to}"]\nimage_format = "png"\n{settings}')
    built = lab.build(to)
    assert built.outcomes[f"{to}/s"] == "built", built.findings
    again = Lab.create(lab.root.with_name("again"))
    shutil.copytree(lab.out / to / share, again.raw / to / "copy")
    return again


def samples(lab):
    dataset = RobotDataset.open(lab.out / "sets/s", chunk_size=1, episode_ends=True, uint8=True)
    return [{key: np.asarray(value).copy() for key, value in sample.items()} for sample in dataset]


def test_the_numbers_the_names_the_rate_and_the_fields_come_back(lab, to):
    written = Written(lab, lengths=(STEPS, 5), cameras=("front", "action"), tasks=("Würfel.", "B"))
    columns = {
        "stamp": ("float64", [1], lambda step: 1.75e9 + step / 7),
        "count": ("int64", [1], lambda step: 2**60 + step),
        "is_last": ("bool", [1], lambda step: step == 1),
        "note": ("string", [1], lambda step: f"é{step}"),
        "observation.force": ("float32", [2], lambda step: [step, -step]),
        "grid": ("float32", [2, 2], lambda step: [[step, 1], [2, 3]]),
    }
    for name, (dtype, shape, value) in columns.items():
        values = lambda _, length, value=value: list(map(value, range(length)))  # noqa: E731
        add_column(written, name, values, dtype=dtype, shape=shape)
    add_fields(written, operator="ada", weight=0.1, tags=["a", "b"], source_license="mine")
    again = read_back(lab, to)
    first, second = (export(home, formats=["lerobot_v3"])[0] for home in (lab, again))
    for key in ("fps", "robot_type"):
        assert first.info[key] == second.info[key]
    for name, feature in first.info["features"].items():
        if feature["dtype"] != "video" and name != "source.episode_id":
            assert second.info["features"][name] == feature
            assert second.column(name) == first.column(name), name
    assert first.info["features"].keys() == second.info["features"].keys()
    assert second.texts() == first.texts() and second.shown(1, "action") == first.shown(1, "action")
    for name in ("operator", "weight", "tags", "source_license"):
        assert second.entries[1][name] == first.entries[1][name]


def test_pictures_and_depth_come_back_exactly(lab, to):
    with aloha(lab) as file:
        depths = np.arange(STEPS * 48 * 64).reshape(STEPS, 48, 64)
        file["observations/depths/near"] = depths.astype("u2")
        file["observations/depths/far"] = depths.astype("f4") / 7
    again = read_back(lab, to, 'task = "Fold."\n[hdf5.files."*"]\ndepth_unit = "mm"')
    again.configure("[sets.s]")
    again.build()
    np.testing.assert_equal(samples(again), samples(lab))
    indexes = [json.loads((home.out / "sets/s/index.json").read_text()) for home in (lab, again)]
    assert len(indexes[0]["depth"]) == 2
    for key in ("depth", "features", "cameras"):
        assert indexes[0][key] == indexes[1][key]


def test_language_about_a_camera_comes_back(lab, to):
    with_language(lab, cameras=("image", "image2"))
    again = read_back(lab, to)
    first, second = (export(home, formats=["lerobot_v3"])[0] for home in (lab, again))
    for name in ("language_persistent", "language_events"):
        assert second.column(name) == first.column(name)


def test_the_last_action_and_changing_tasks_come_back(lab, to):
    tasks = ["Lift."] * 3 + ["Drop."] * 4
    episode = rlds.arm_episode(6) | {"steps/language_instruction": tasks}
    rlds.write_rlds(lab.raw / "rlds/wipe", {"train": [[episode]]})
    again = read_back(lab, to, "recorded_fps = 12.5")
    [dataset] = export(again, formats=["lerobot_v3"])
    np.testing.assert_equal(dataset.column("action"), episode["steps/action"][:-1])
    assert [dataset.texts()[number] for number in dataset.column("task_index")] == tasks[:-1]
    assert dataset.column("next.reward") == dataset.column("next.done") == [0] * 5 + [1]


def test_the_held_out_share_is_not_trained_on_when_it_is_read_again(lab, to):
    Written(lab, lengths=(5,) * 6)
    again = read_back(lab, to, "validation_share = 0.5", "s_validation")
    assert "not among `source_splits`" in refusal(again)


def test_a_new_episode_writes_no_other_again_and_two_builds_give_the_same_files(lab, to):
    def build(count):
        episodes = [replay_buffers.arm_episode(8, seed) for seed in range(count)]
        replay_buffers.write_replay_buffer(lab.raw / "zarr/push.zarr", episodes)
        [report] = (one for one in lab.build(to).reports if one.partition.asset == to)
        return report.units_run

    lab.configure(f'[sets.s]\nexport = ["{to}"]\nrecorded_fps = 10\ntask = "Push."')
    build(3)
    assert build(4) == {"rlds": 1, "zarr": 2}[to]  # Zarr has one unit for the rows of all
    before = tree(lab.out / to)
    lab.build(to, force=True)
    assert tree(lab.out / to) == before


def test_a_state_and_an_action_of_float64_come_back_unrounded(lab, to):
    episode = replay_buffers.arm_episode(5)
    episode |= {name: np.float64(episode[name]) / 3 for name in ("state", "action")}
    replay_buffers.write_replay_buffer(lab.raw / "zarr/a.zarr", [episode])
    again = read_back(lab, to, 'recorded_fps = 10\ntask = "Push."')
    [dataset] = export(again, formats=["lerobot_v3"])
    assert dataset.column("action") == episode["action"].tolist()
    assert dataset.column("observation.state") == episode["state"].tolist()
    assert not [name for name in dataset.info["features"] if name.startswith("extra.")]


def test_a_set_without_a_state_and_cameras_comes_back(lab, to):
    replay_buffers.write_replay_buffer(lab.raw / "zarr/a.zarr", [replay_buffers.arm_episode(5)])
    settings = 'cameras = {}\n[zarr.files."*"]\nfps = 10\ntask = "Push."\nstate = []'
    [dataset] = export(read_back(lab, to, settings), formats=["lerobot_v3"])
    assert len(dataset.rows) == 5 and "extra.state" in dataset.info["features"]


def test_an_export_of_a_later_release_is_refused(lab, to):
    Written(lab, lengths=(5,))
    again = read_back(lab, to)
    path = again.raw / to / "copy" / {"rlds": "metadata.json", "zarr": ".zattrs"}[to]
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    assert "A later robo-assets" in again.build().found("description_invalid")[0].cause
