import json
import shutil
import tracemalloc

import h5py
import numpy as np
import psutil
import pytest

from robo_assets.build.planning.inventory import Inventory
from robo_assets.catalog.assets import RECIPES
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.replay.options import ReplayCamera, rendered_camera
from robo_assets.samples import hdf5 as samples
from robo_assets.samples.scene import draw, read_number
from robo_assets_tests.episode_tables import film, signals, table_episodes
from robo_assets_tests.lab import Lab
from robo_assets_tests.streams import hdf5_camera

ASSET = "hdf5_episodes"
ALOHA, JPEG = "hdf5/fold/episode_0.hdf5", "hdf5/a/b/episode_1.h5"
LIFT, LIBERO = "hdf5/lift.hdf5#demo_0", "hdf5/sim/bowl.hdf5#demo_0"
KITCHEN = "hdf5/sim/kitchen.hdf5#demo_0"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("hdf5") / "home")
    samples.write_aloha(lab.raw / ALOHA)
    samples.write_aloha(lab.raw / JPEG, jpeg=True, mobile=True, steps=13)
    samples.write_robomimic(lab.raw / "hdf5/lift.hdf5", demos=[0, 2, 10])
    samples.write_libero(lab.raw / "hdf5/sim/bowl.hdf5", steps=11)
    samples.write_robocasa(lab.raw / "hdf5/sim/kitchen.hdf5")
    result = lab.build()
    assert result.outcomes == {f"{ASSET}/{key}": "built" for key in ("%2E", "a/b", "fold", "sim")}
    assert [finding for finding in result.findings if finding.severity != "info"] == []
    return lab


@pytest.mark.parametrize(
    ("name", "cameras", "error"),
    [
        (ALOHA, samples.ALOHA_CAMERAS, 0),
        (JPEG, samples.ALOHA_CAMERAS, 4),
        (LIFT, samples.ROBOMIMIC_CAMERAS, 0),
        (LIBERO, samples.LIBERO_CAMERAS, 0),
        (KITCHEN, samples.ROBOCASA_CAMERAS, 0),
    ],
)
def test_pictures_are_upright_and_in_their_colours(built, name, cameras, error):
    episode = table_episodes(built, ASSET)[name]
    assert [track.name for track in episode.cameras] == list(cameras)
    for view, track in enumerate(episode.cameras):
        drawn = [draw(step, *track.size, view=view) for step in range(track.count)]
        assert track.count == episode.num_steps
        assert np.abs(np.array(film(track), int) - drawn).mean() <= error
        reader = EpisodeReader()
        assert [read_number(reader.picture(track, step)) for step in (9, 2, 10)] == [9, 2, 10]


def test_the_catalog_has_the_shared_columns_and_what_was_assumed(built):
    rows = built.sql("""SELECT episode_id, dataset, task, robot_type, fps, state_dim, action_dim,
        width, facts->>'layout' FROM episodes WHERE coalesce(episode_index, 0) = 0 ORDER BY 1""")
    casa, bowl = samples.ROBOCASA_TASK, samples.LIBERO_TASK
    assert rows == [
        (JPEG, "a/b", "a/b", "mobile_aloha", None, 14, 16, 128, "aloha"),
        (ALOHA, "fold", "fold", "aloha", 50, 14, 14, 128, "aloha"),
        (LIFT, "lift.hdf5", "Lift", "Panda", 20, 9, 7, 96, "robomimic"),
        (LIBERO, "sim/bowl.hdf5", bowl, "Panda", 20, 8, 7, 96, "libero"),
        (KITCHEN, "sim/kitchen.hdf5", casa, "PandaOmron", 20, 16, 12, 96, "robocasa"),
    ]
    lift = built.manifest(ASSET, "%2E").episodes
    assert [row.facts["episode_index"] for row in lift] == [0, 2, 10]
    assert [row.facts["masks"] for row in lift] == [["valid"], ["train"], ["train"]]
    assert lift[0].facts["assumed"] == ["state", "task"]
    hashes = "count(DISTINCT content_hash), count(DISTINCT trajectory_hash), count(idle_share)"
    assert built.sql(f"SELECT {hashes} FROM episodes") == [(9, 9, 9)]


def test_robocasa_is_mapped_as_groot_wants_it(built):
    episode = table_episodes(built, ASSET)[KITCHEN]
    values = signals(episode)
    with h5py.File(built.raw / "hdf5/sim/kitchen.hdf5") as file:
        actions, observed = file["data/demo_0/actions"][()], file["data/demo_0/obs"]
        expected = {
            "action": {
                "base_motion": actions[:, 7:11],
                "control_mode": actions[:, 11:12],
                "end_effector_position": actions[:, 0:3],
                "end_effector_rotation": actions[:, 3:6],
                "gripper_close": actions[:, 6:7],
            },
            "state": {
                "base_position": observed["robot0_base_pos"][()],
                "base_rotation": observed["robot0_base_quat"][()],
                "end_effector_position_relative": observed["robot0_base_to_eef_pos"][()],
                "end_effector_rotation_relative": observed["robot0_base_to_eef_quat"][()],
                "gripper_qpos": observed["robot0_gripper_qpos"][()],
            },
        }
    for name, parts in expected.items():
        assert values[name].dtype == np.float32
        assert list(episode.signals[name].parts) == list(parts)
        for part, (start, end) in episode.signals[name].parts.items():
            assert np.array_equal(values[name][:, start:end], parts[part].astype(np.float32))
    assert episode.signals["action"].control == "delta"


def test_aloha_has_named_joints_and_further_columns(built):
    episode = table_episodes(built, ASSET)[JPEG]
    action, values = episode.signals["action"], signals(episode)
    assert (action.control, action.names[7]) == ("absolute", "right_waist")
    assert action.parts["right_gripper"] == (13, 14)
    with h5py.File(built.raw / JPEG) as file:
        assert np.array_equal(values["state"], file["observations/qpos"])
        assert np.array_equal(values["base_action"], file["base_action"])
        assert np.array_equal(values["observation.velocity"], file["observations/qvel"])


def test_a_base_is_part_of_every_action_in_a_folder_where_it_moves(lab):
    changes = {"push/0": 1, "push/1": 0, "table/0": 0}
    for seed, (name, factor) in enumerate(changes.items()):
        path = samples.write_aloha(lab.raw / f"hdf5/{name}.h5", cameras=[], mobile=True, seed=seed)
        with h5py.File(path, "a") as file:
            file["base_action"][:] *= factor
    path = samples.write_aloha(lab.raw / "hdf5/cut/0.h5", cameras=[])
    with h5py.File(path, "a") as file:
        file["base_action"] = np.ones((9, 2))
    [cut] = lab.build().found("rows_missing")
    assert cut.severity == "error" and "9 rows of base_action" in cut.cause
    query = "SELECT dataset, action_dim FROM episodes WHERE status = 'ok' ORDER BY 1"
    assert lab.sql(query) == [("push", 16), ("push", 16), ("table", 14)]
    for name in ("hdf5/push/0.h5", "hdf5/push/1.h5"):
        episode = table_episodes(lab, ASSET)[name]
        with h5py.File(lab.raw / name) as file:
            expected = np.hstack([file["action"], file["base_action"]])
        assert np.array_equal(signals(episode)["action"], expected)
        action = episode.signals["action"]
        assert (action.parts["base"], action.names[14]) == ((14, 16), "base_linear_velocity")


def test_a_base_that_drives_on_steadily_is_not_idle(lab):
    path = samples.write_aloha(lab.raw / ALOHA, steps=60, cameras=[], mobile=True)
    with h5py.File(path, "a") as file:
        file["action"][:30] = file["action"][30]
        file["observations/qpos"][:30] = file["observations/qpos"][30]
        file["base_action"][:] = [[0.5, 0]] * 30 + [[0, 0]] * 30
    given = 'task = "Drive."\nrecorded_fps = 50\ncameras = {}'
    lab.configure(f"[sets.s]\n{given}\ntrim_idle = true\nidle_margin_s = 0")
    lab.build()
    assert lab.sql("SELECT first_step FROM set_episodes") == [(0,)]


@pytest.mark.parametrize(("stated", "fps"), [(30, 30), ([29.97], 29.97), ("fast", None), (0, None)])
def test_an_aloha_file_may_state_its_rate(lab, stated, fps):
    samples.write_aloha(path := lab.raw / ALOHA, cameras=["top"])
    with h5py.File(path, "r+") as file:
        file.attrs["fps"] = stated
    assert bool(lab.build().found("hdf5_rate")) == (fps is None)
    assert lab.sql("SELECT fps FROM episodes") == [(fps,)]


def test_a_table_is_read_without_raw_files_from_a_home_that_moved(built, tmp_path):
    moved = Lab(shutil.copytree(built.root, tmp_path / "moved"))
    shutil.rmtree(moved.raw)
    assert table_episodes(moved, ASSET)[ALOHA].paths == [str(moved.raw / ALOHA)]


def test_a_partition_shows_pictures(built):
    scope = Inventory.of(built.home).scope(ASSET, "")
    pictures = RECIPES[ASSET].pictures(scope, built.manifest(ASSET, "sim"))
    assert [read_number(picture) for picture in pictures] == [0] * 6


@pytest.mark.parametrize("name", ["hdf5/fold [2]/episode_0.hdf5", "hdf5/episode_0.hdf5"])
def test_the_line_in_the_remedy_gives_aloha_its_task_and_reads_nothing_again(lab, name):
    samples.write_aloha(lab.raw / name, cameras=["top"])
    lab.build()
    episode = table_episodes(lab, ASSET)[name]
    assert episode.task == ""
    line = episode.lacks["task"].partition("[hdf5] in robo_assets.toml: ")[2]
    lab.configure("[hdf5]\n" + line.replace("…", "fold it"))
    assert lab.build().units_run == 0
    episode = table_episodes(lab, ASSET)[name]
    assert (episode.task, episode.lacks) == ("fold it", {})


def test_the_first_glob_that_sets_a_value_gives_it(lab):
    samples.write_libero(lab.raw / "hdf5/sim/bowl.hdf5", demos=[0])
    lab.build()
    [before] = lab.manifest(ASSET, "sim").episodes
    lab.configure("""
        [hdf5.files."*bowl*"]
        fps = 10
        upside_down = false
        state = ["obs/joint_states", "obs/gripper_states"]
        [hdf5.files.sim]
        fps = 5
        robot_type = "fr3"
        control = "absolute"
        bgr = true
        columns = { "next.reward" = "rewards" }
        [hdf5.files."smi/*"]
        fps = 1
    """)
    [unmatched] = lab.build().found("glob_unmatched")
    assert "'smi/*'" in unmatched.cause
    episode, [row] = table_episodes(lab, ASSET)[LIBERO], lab.manifest(ASSET, "sim").episodes
    assert (episode.fps, episode.robot_type, row.facts["robot_type"]) == (10, "fr3", "fr3")
    assert episode.signals["action"].control == "absolute"
    assert episode.signals["state"].parts == {"joint_states": (0, 7), "gripper_states": (7, 9)}
    assert signals(episode)["next.reward"].ravel().tolist() == [0] * 11 + [1]
    assert np.array_equal(film(episode.cameras[0])[3], draw(3, 96, 96)[::-1, :, ::-1])
    assert row.facts["trajectory_hash"] == before.facts["trajectory_hash"]
    assert row.content_hash != before.content_hash


def test_libero_without_its_attributes_is_still_upright_and_asks_for_its_task(lab):
    with h5py.File(samples.write_libero(lab.raw / "hdf5/sim/bowl.hdf5"), "a") as file:
        file["data"].attrs.clear()
    lab.build()
    episode = table_episodes(lab, ASSET)[LIBERO]
    assert np.array_equal(film(episode.cameras[0])[3], draw(3, 96, 96))
    assert 'files."sim/bowl.hdf5".task' in episode.lacks["task"]
    assert (episode.fps, episode.signals["action"].control) == (20, "delta")


def test_two_arms_are_both_in_the_state_and_an_unknown_robot_has_no_assumed_control(lab):
    with h5py.File(samples.write_robomimic(lab.raw / "hdf5/lift.hdf5", demos=[0]), "a") as file:
        for key in ("eef_pos", "eef_quat", "gripper_qpos"):
            file[f"data/demo_0/obs/robot1_{key}"] = file[f"data/demo_0/obs/robot0_{key}"][()]
        file["data"].attrs["env_args"] = json.dumps({"env_name": "Real", "type": 2})
    lab.build()
    episode = table_episodes(lab, ASSET)[LIFT]
    assert episode.signals["state"].parts["robot1_eef_pos"] == (9, 12)
    assert (episode.signals["action"].control, episode.signals["action"].names) == ("unknown", ())


def test_a_demo_without_observations_names_the_script_and_can_be_replayed(lab):
    samples.write_robomimic(lab.raw / "hdf5/lift.hdf5", observations=False)
    lab.configure('[hdf5]\nasset_folders = ["meshes"]')
    lab.build()
    episode = table_episodes(lab, ASSET)[LIFT]
    assert "dataset_states_to_obs.py" in episode.lacks["state"] and not episode.cameras
    assert table_episodes(lab, ASSET, replay=True)[LIFT].cameras == [
        rendered_camera(
            lab.raw / "hdf5/lift.hdf5",
            ReplayCamera("data/demo_0", camera, [str(lab.root / "meshes")]),
            size=(256, 256),
            count=12,
        )
        for camera in samples.ROBOMIMIC_CAMERAS
    ]


def test_a_file_of_robosuites_own_recorder(lab, shared):
    (lab.raw / "hdf5").mkdir()
    (lab.raw / "hdf5/lift.hdf5").symlink_to(shared / "real/odd/robosuite_lift.hdf5")
    lab.build()
    episodes = table_episodes(lab, ASSET, replay=True)
    assert list(episodes) == [f"hdf5/lift.hdf5#demo_{number}" for number in (1, 2, 3)]
    episode = episodes["hdf5/lift.hdf5#demo_1"]
    assert (episode.task, episode.robot_type, episode.num_steps) == ("Lift", "Panda", 482)
    assert "agentview" in [track.name for track in episode.cameras]
    assert "convert_robosuite.py" in episode.lacks["state"]


def test_a_new_file_checks_only_itself_and_a_new_name_nothing(lab):
    first = samples.write_aloha(lab.raw / ALOHA, cameras=["top"])
    lab.build()
    samples.write_aloha(first.with_name("episode_1.hdf5"), cameras=["top"], seed=1)
    assert lab.build().units_run == 1
    renamed = first.rename(first.with_name("episode_9.hdf5"))
    assert lab.build().units_run == 0
    assert table_episodes(lab, ASSET)["hdf5/fold/episode_9.hdf5"].paths == [str(renamed)]


def test_only_narrows_to_files_and_folders_and_withdraws_the_rest(lab):
    names = ["a/0.h5", "a/1.h5", "b/c/0.h5", "d/0.h5"]
    for seed, name in enumerate(names):
        samples.write_aloha(lab.raw / "hdf5" / name, cameras=[], seed=seed)
    lab.build()
    lab.configure('[hdf5]\nonly = ["a/1.h5", "b"]')
    lab.build()
    assert sorted(table_episodes(lab, ASSET)) == ["hdf5/a/1.h5", "hdf5/b/c/0.h5"]
    lab.configure('[hdf5]\nonly = ["a/1.h5", "a/2.h5", "e"]')
    assert {finding.path for finding in lab.build().found("file_missing")} == {
        "raw/hdf5/a/2.h5",
        "raw/hdf5/e",
    }


def test_a_reader_keeps_few_files_open_and_closes_them(tmp_path):
    def open_files():
        return sum(file.path.startswith(str(tmp_path)) for file in psutil.Process().open_files())

    reader = EpisodeReader()
    for number in range(12):
        with h5py.File(path := tmp_path / f"{number}.h5", "w") as file:
            file["eye"] = np.full((2, 4, 4, 3), number, np.uint8)
        track = hdf5_camera("eye", path)
        assert reader.picture(track, 1).max() == number
    assert open_files() == 8
    reader.close()
    assert open_files() == 0


@pytest.mark.parametrize(("rows", "limit"), [(1, 5e6), (50, 80e6)])
def test_memory_does_not_grow_with_an_episodes_length(tmp_path, rows, limit):
    with h5py.File(path := tmp_path / "long.h5", "w") as file:  # 390 MB when it is read
        file.create_dataset("eye", (2000, 256, 256, 3), np.uint8, chunks=(rows, 256, 256, 3))
    track, reader = hdf5_camera("eye", path), EpisodeReader()
    reader.picture(track, 0)
    tracemalloc.start()
    try:
        assert sum(1 for _ in reader.pictures(track, range(2000), [])) == 2000
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()
