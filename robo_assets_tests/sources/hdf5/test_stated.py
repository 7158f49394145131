"""What a file states, wherever it states it, and what each of its arrays is taken for."""

import json
import tomllib

import h5py
import numpy as np
import pytest

from robo_assets.episode import left_out
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.hdf5 import Hdf5Pictures
from robo_assets.samples import hdf5 as samples
from robo_assets.samples.scene import draw, joints
from robo_assets.sources.hdf5.episodes import FoundEpisode, find_episodes
from robo_assets.sources.hdf5.inspecting import inspect_file
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets_tests.accounted import STEPS, aloha, encoded, robomimic, store_encoded
from robo_assets_tests.exported import export

VECTORS = joints(range(STEPS), seed=0, count=6)
PICTURES = np.stack([draw(step, 16, 24) for step in range(STEPS)])
DEPTH = np.full((STEPS, 16, 24), 500, "u2")
MAPPED = {"action": ["cmd"], "state": ["q"]}


@pytest.fixture
def bench(tmp_path):
    """Two episodes in no known layout."""
    with h5py.File(tmp_path / "bench.h5", "w") as file:
        for number in range(2):
            file[f"ep_{number}/cmd"] = file[f"ep_{number}/q"] = VECTORS
            file[f"ep_{number}/rgb"] = PICTURES
        yield file


@pytest.fixture
def fold(lab):
    with aloha(lab, size=(16, 24)) as file:
        yield file


def described(file, **settings):
    found = find_episodes(file.filename, file, FileSettings(**settings))
    return [one.describe() for one in found if isinstance(one, FoundEpisode)]


def first(file, **settings):
    return described(file, **settings)[0].episode


def pasted(remedy):
    return tomllib.loads(remedy[remedy.index("rows_per_step = {") : remedy.index("}") + 1])


@pytest.mark.parametrize(
    ("inherited", "own", "task"),
    [
        ({"task": "kitchen_tabletop_manipulation"}, {"language_instruction": "Open."}, "Open."),
        ({"instruction": "Do as the episode says."}, {"task": "open"}, "open"),
        ({}, {"task": "kitchen_tabletop_manipulation", "instruction": "Open."}, "Open."),
        ({"task": "open"}, {"language": "en-US"}, "open"),
        ({}, {"language": "en"}, ""),
        ({}, {"lang": "English"}, ""),
        ({}, {"language": "put_cup"}, "put_cup"),
    ],
)
def test_the_task_is_the_nearest_and_fullest_text(bench, inherited, own, task):
    bench.attrs.update(inherited)
    bench["ep_0"].attrs.update(own)
    assert first(bench, **MAPPED).task == task


@pytest.mark.parametrize(
    ("name", "texts", "task"),
    [
        ("language_raw", [b"Fold it."], "Fold it."),
        ("language_instruction", [b"Fold it."] * STEPS, "Fold it."),
        ("language_instruction", [b"Fold it.", b"Drop it."] * (STEPS // 2), ""),
    ],
)
def test_an_array_of_one_text_states_the_task(fold, name, texts, task):
    fold[name] = np.array(texts)
    assert first(fold).task == task


def test_the_nearest_group_gives_the_colour_order_and_the_depth_unit(fold):
    fold.attrs.update(bgr=False, depth_unit="m")
    fold["observations/images"].attrs["color_order"] = "BGR"
    fold["observations/depth/top"] = fold["observations/wrist_depth"] = DEPTH
    fold["observations/depth"].attrs["unit"] = "mm"
    fold["observations"].attrs["unit"] = "rad"
    colour, top, wrist = first(fold).cameras
    assert colour.options(Hdf5Pictures).bgr and (top.depth.unit, wrist.depth.unit) == ("mm", "m")


def test_episodes_inherit_a_metadata_group_but_not_its_success(bench):
    bench.create_group("metadata").attrs.update(task="Open", color_order="BGR", success=False)
    bench["metadata/fps"], bench["metadata/sound"] = 30, np.ones(5000)
    bench.attrs["operator"], bench["ep_1"].attrs["operator"] = "ada", "grace"
    one, other = (each.episode for each in described(bench, **MAPPED))
    assert (other.task, other.fps) == ("Open", 30) and other.cameras[0].options(Hdf5Pictures).bgr
    assert "success" not in one.metadata and one.metadata["file/metadata/success"] is False
    assert one.left_out == {"/metadata/sound": left_out.OUTSIDE_EPISODES}
    assert (other.metadata["operator"], other.metadata["file/operator"]) == ("grace", "ada")
    del bench["ep_1"]
    assert first(bench, **MAPPED).metadata["success"] is False


@pytest.mark.parametrize("name", ["is_success", "Successful", "metadata/success"])
def test_a_failure_counts_under_its_common_spellings(fold, name):
    folder, _, key = name.rpartition("/")
    fold.require_group(folder or "/").attrs[key] = False
    assert first(fold).metadata["success"] is False
    assert first(fold, ignore=[name]).metadata["success"] is False
    fold["success"] = [True]
    assert first(fold).metadata["success"] is False


def test_a_rate_above_the_state_is_stated_and_a_cameras_only_contradicts(fold):
    fold["observations/images"].attrs["fps"] = 30
    assert "usual rate is 50. Its observations/images/fps gives 30" in first(fold).lacks["rate"]
    fold["observations"].attrs["fps"] = 30
    assert first(fold).fps == 30
    fold["observations/images/cam_high"].attrs["fps"] = 15
    assert "cam_high/fps gives 15" in first(fold).lacks["rate"]


def test_every_clock_in_a_group_of_timestamps_counts(fold):
    fold["timestamps/arm"], fold["timestamps/cam"] = np.arange(STEPS) / 50, np.arange(STEPS) / 30
    assert "timestamps/cam runs at 30" in first(fold).lacks["rate"]


def test_a_layouts_rate_against_a_stated_one_is_asked_about(lab):
    with robomimic(lab) as file:
        file["data"].attrs["dt"] = 0.01
        assert first(file).fps == 20
        file["data"].attrs["fps"] = 10
        assert "20 by its layout and 10 by fps" in first(file).lacks["rate"]


def test_only_robomimics_scene_and_count_are_no_fields(lab, bench):
    bench.attrs.update(model_file="pi0_step30k", total=7)
    assert first(bench, **MAPPED).metadata == {"model_file": "pi0_step30k", "total": 7}
    with robomimic(lab) as file:
        file["data"].attrs.update(total=STEPS, model_file="<mujoco/>")
        del file["data/demo_0"].attrs["model_file"]
        episode = first(file)
    assert not {"total", "model_file"} & episode.metadata.keys()
    assert episode.left_out["model_file"] == left_out.SCENE


def test_maniskills_json_file_gives_fields_and_the_robot(tmp_path):
    shared = {"env_info": {"env_kwargs": {"robot_uids": "panda"}}, "source_type": "planning"}
    (tmp_path / "t.json").write_text(json.dumps(shared | {"episodes": [{"episode_id": 0}]}))
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["traj_0/actions"] = VECTORS
    episode = inspect_file(tmp_path / "t.h5", "t.h5", FileSettings()).episode
    assert (episode.robot_type, episode.metadata) == ("panda", shared | {"episode_id": 0})


def test_only_colour_and_depth_become_cameras(fold):
    colour = ["seg/top", "tactile", "labels", "opticalFlow"]
    depth = ["depth_camera/point_cloud", "depth_confidence", "depth/mask", "depth/top/ids"]
    for name in (*colour, "depth_camera/rgb", "flower_cam"):
        fold[name] = PICTURES
    for name in (*depth, "depth/side", "front/depth"):
        fold[name] = DEPTH
    episode = first(fold)
    cameras = {camera.recorded_as[0]: camera.kind for camera in episode.cameras[1:]}
    assert cameras == {
        "depth_camera/rgb": "image",
        "flower_cam": "image",
        "depth/side": "depth",
        "front/depth": "depth",
    }
    assert {f"extra.{name.replace('/', '.')}" for name in colour + depth} <= episode.signals.keys()


@pytest.mark.parametrize(
    ("controller", "control"),
    [
        ({"type": "JOINT_VELOCITY"}, "unknown"),
        ({"body_parts": {"right": {"type": "JOINT_TORQUE"}}}, "unknown"),
        (
            {"body_parts": {"right": {"type": "OSC_POSE"}, "base": {"type": "JOINT_VELOCITY"}}},
            "delta",
        ),
    ],
)
def test_velocities_and_torques_are_no_deltas(lab, controller, control):
    with robomimic(lab) as file:
        arguments = {"type": 1, "env_kwargs": {"controller_configs": controller}}
        file["data"].attrs["env_args"] = json.dumps(arguments)
        episode = first(file)
    assert episode.signals["action"].control == control
    assert ("control" in episode.conventions) == (control == "delta")


def test_a_named_column_leaves_base_action_a_column(fold):
    fold["base_action"], fold["ft"] = VECTORS[:, :2], VECTORS
    assert {"base_action", "wrench"} <= first(fold, columns={"wrench": "ft"}).signals.keys()


def test_one_line_aligns_all_faster_arrays_however_small(fold):
    fold["wrench"], fold["force"] = np.arange(5 * STEPS * 6).reshape(-1, 6), np.ones(100 * STEPS)
    fold["pose"], fold["calibration/samples"] = np.ones(16), np.ones((5 * STEPS, 3))
    episode = first(fold, rows_per_step={"force": 100})
    assert {"pose", "calibration/samples"} <= episode.metadata.keys()
    given = pasted(episode.lacks["alignment of wrench"])
    assert given == pasted(first(fold).lacks["alignment of force, wrench"])
    episode = first(fold, **given)
    values = EpisodeReader().signals(episode, "extra.wrench")["extra.wrench"]
    assert episode.lacks.keys() == {"task"} and values[:2, 0].tolist() == [0, 30]


@pytest.mark.parametrize("rows", [1, 2])
def test_a_slower_arrays_row_that_comes_within_the_last_step_is_named(fold, rows):
    fold["heat"] = np.arange(rows)
    episode = first(fold, rows_per_step={"heat": 1 / (STEPS - 0.5)})
    assert ("The rows of heat after the last action are not used." in episode.changes) == (rows > 1)


def test_robomimics_logs_of_teleoperation_are_not_asked_about(lab):
    with robomimic(lab) as file:
        file["data/demo_0/user_info/0/dpos"] = np.ones((2 * STEPS + 5, 3))
        assert not first(file).lacks


def test_one_line_aligns_all_slower_cameras(fold):
    fold["observations/images/a"] = fold["observations/images/b"] = PICTURES[::2]
    [remedy] = {finding.remedy for finding in described(fold)[0].steps.findings}
    assert len(first(fold, **pasted(remedy)).cameras) == 3


@pytest.mark.parametrize("more", [{}, {"rgb": PICTURES}, {"side_cam": PICTURES / 255}])
def test_a_draft_loses_no_stream_that_would_be_found(tmp_path, more):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update(action=VECTORS, qpos=VECTORS, depth=DEPTH, action_time=np.arange(STEPS), **more)
        if more:
            store_encoded(file, "wrist", [encoded(picture) for picture in PICTURES])
    draft = inspect_file(path, "a.h5", FileSettings()).likely_mapping
    episode = inspect_file(path, "a.h5", FileSettings(**draft)).episode
    assert draft["action"] == ["action"] and not episode.left_out
    assert len(episode.cameras) == (3 if more else 1)


def test_liberos_states_and_further_actions_move_with_the_action(lab):
    path = samples.write_libero(lab.raw / "hdf5/a.hdf5", demos=[0], size=(48, 64))
    rows = np.arange(1, STEPS + 1)
    with_action, seen = ["states", "actions_abs"], ["robot_states", "obs/last_action", "phase"]
    with h5py.File(path, "a") as file:
        del file["data/demo_0/states"]
        file["data/demo_0"].update(dict.fromkeys(with_action + seen, rows))
    [exported] = export(lab, 'pairing = "before"\ncameras = {}', ["lerobot_v3"])
    for name in with_action + seen:
        expected = rows[1:] if name in with_action else rows[:-1]
        assert exported.column(f"extra.{name.replace('/', '.')}") == expected.tolist(), name
    assert "may belong to its action: extra.phase." in exported.card
