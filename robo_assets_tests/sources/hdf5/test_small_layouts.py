"""Files laid out as ManiSkill, RoboTwin and RoboMIND write them."""

import json

import cv2
import h5py
import numpy as np

from robo_assets.samples.scene import draw, joints
from robo_assets_tests.episode_tables import film, signals, table_episodes

ASSET = "hdf5_episodes"
POSITIONS = joints(range(9), seed=0, count=14)
PICTURES = np.stack([draw(step, 48, 64) for step in range(9)])
SWAPPED_JPEGS = [cv2.imencode(".jpg", picture)[1] for picture in PICTURES]


def created(lab, name):
    (lab.raw / "hdf5/x").mkdir(parents=True)
    return h5py.File(lab.raw / "hdf5/x" / name, "w")


def colour_error(episode):
    return np.abs(np.array(film(episode.cameras[0]), int) - PICTURES[: episode.num_steps]).mean()


def test_maniskills_json_file_gives_the_rate_the_control_and_the_failures(lab):
    with created(lab, "trajectory.h5") as file:
        for number in range(3):
            episode = file.create_group(f"traj_{number}")
            episode["actions"] = np.diff(POSITIONS[:, :8], axis=0) * (number + 1)
            episode["obs/agent/qpos"] = episode["env_states/panda"] = POSITIONS[:, :9]
            episode["obs/sensor_data/base_camera/rgb"] = PICTURES
            episode["success"] = np.arange(8) == 7
    entry = {"control_mode": "pd_joint_delta_pos", "elapsed_steps": 8, "success": True}
    entries = [entry, entry | {"success": False}, entry | {"elapsed_steps": 50}]
    described = {
        "env_info": {"env_id": "PickCube-v1", "env_kwargs": {"sim_config": {"control_freq": 25}}},
        "episodes": [one | {"episode_id": number} for number, one in enumerate(entries)],
    }
    (beside := lab.raw / "hdf5/x/trajectory.json").write_text(json.dumps(described))
    lab.configure("[sets.all]")
    built = lab.build()
    assert "says 50" in built.found("maniskill_json")[0].cause
    assert not built.found("signal_lengths_differ") and not built.found("unrecognised")
    reasons = lab.sql("SELECT reason FROM set_episodes WHERE set_name = 'all' ORDER BY episode_id")
    assert reasons == [(None,), ("marked as failed by its recording",), ("quarantined",)]
    episode = table_episodes(lab, ASSET)["hdf5/x/trajectory.h5#traj_0"]
    assert (episode.fps, episode.task, colour_error(episode)) == (25, "PickCube-v1", 0)
    assert episode.signals.keys() == {"action", "state", "extra.env_states.panda", "next.success"}
    assert episode.signals["action"].control == "delta"
    assert np.array_equal(signals(episode)["state"], POSITIONS[:8, :9])
    assert any("The final observation" in sentence for sentence in episode.changes)

    beside.write_text(json.dumps(described).replace("false", "true"))
    lab.build()
    assert lab.sql("SELECT count(position) FROM set_episodes") == [(2,)]


def test_robotwins_action_is_its_next_state(lab):
    with created(lab, "episode0.hdf5") as file:
        for side, start in (("left", 0), ("right", 7)):
            file[f"joint_action/{side}_arm"] = POSITIONS[:, start : start + 6]
            file[f"joint_action/{side}_gripper"] = POSITIONS[:, start + 6]
        file["observation/head_camera/rgb"] = np.array([row.tobytes() for row in SWAPPED_JPEGS])
    lab.build()
    [episode] = table_episodes(lab, ASSET).values()
    assert np.array_equal(signals(episode)["state"], POSITIONS[:-1])
    assert np.array_equal(signals(episode)["action"], POSITIONS[1:])
    assert set(episode.lacks) == {"rate", "task"} and colour_error(episode) < 8


def test_a_set_asks_for_robominds_colour_order(lab):
    with created(lab, "trajectory.hdf5") as file:
        file["master/joint_position"], file["puppet/joint_position"] = POSITIONS + 0.01, POSITIONS
        top = file.create_dataset("observations/rgb_images/top", (9,), h5py.vlen_dtype(np.uint8))
        for step, row in enumerate(SWAPPED_JPEGS):
            top[step] = row
    config = '[sets.all]\ntask = "Pour."\n[hdf5]\nfiles."x/*".fps = 30\n'
    lab.configure(config)
    [refusal] = lab.build().found("set_incomplete")
    assert "no colour order" in refusal.cause
    line = refusal.remedy.partition("[hdf5] in robo_assets.toml: ")[2]
    lab.configure(config + line.replace("…", "true"))
    assert lab.build().outcomes["training_set/all"] == "built"
    [episode] = table_episodes(lab, ASSET).values()
    assert np.array_equal(signals(episode)["action"], POSITIONS + 0.01)
    assert episode.signals["action"].control == "absolute" and colour_error(episode) < 8
