import h5py
import numpy as np
import pytest

from robo_assets.samples import hdf5 as samples
from robo_assets.samples.scene import draw, joints
from robo_assets_tests.episode_tables import numbers, signals, table_episodes
from robo_assets_tests.exported import Exported

ASSET = "hdf5_episodes"
HASHES = "SELECT episode_id, trajectory_hash FROM episodes ORDER BY 1"


def write_bench(group, seed=0):
    positions = joints(range(12), seed=seed, count=7)
    group["command/arm"], group["command/gripper"] = positions[:, :6] + 0.01, positions[:, 6]
    group["robot/joints"], group["debug/load"] = positions, np.ones(12)
    group["front"] = np.stack([draw(step, 96, 96, seed=seed) for step in range(12)])
    return positions


def test_the_refusal_lists_the_arrays_and_its_config_reads_the_file(lab):
    (lab.raw / "hdf5/bench").mkdir(parents=True)
    with h5py.File(lab.raw / "hdf5/bench/0.h5", "w") as file:
        positions = write_bench(file)
    [refusal] = lab.build().found("hdf5_layout_unknown")
    assert "command/arm (float32 [12, 6])" in refusal.cause and "debug/load" in refusal.cause
    line = refusal.remedy.partition("[hdf5] in robo_assets.toml: ")[2]
    lab.configure("[hdf5]\n" + line.replace("fps = …", "fps = 15").replace("…", "Stack."))
    lab.build()
    [episode] = table_episodes(lab, ASSET).values()
    assert signals(episode)["extra.debug.load"].tolist() == [[1]] * 12
    assert (episode.fps, episode.task, numbers(episode.cameras[0])) == (15, "Stack.", [*range(12)])
    assert episode.signals["action"].parts == {"arm": (0, 6), "gripper": (6, 7)}
    assert np.array_equal(signals(episode)["action"][:, 6], positions[:, 6])
    assert np.array_equal(signals(episode)["state"], positions)


def test_numbered_groups_are_episodes_and_the_next_state_may_be_the_action(lab):
    (lab.raw / "hdf5").mkdir()
    with h5py.File(lab.raw / "hdf5/day.h5", "w") as file:
        file.attrs["fps"] = 10
        written = [write_bench(file.create_group(f"episodes/ep_{n}"), n) for n in (2, 10, 11)]
        file["episodes/ep_10/success"] = False
        del file["episodes/ep_11/robot"]
    lab.configure('[hdf5.files."*"]\naction = ["/command/arm"]\nstate = ["robot/joints"]')
    lab.build()
    before = lab.sql(HASHES)
    lab.configure("""
        [hdf5.files."*"]
        action = "next_state"
        state = ["/robot/joints"]
        cameras = { top = "front" }
        ignore = ["command", "*/load"]
        [sets.all]
        task = "Stack."
        export = ["lerobot_v3"]
    """)
    [fault] = [one for one in lab.build().findings if one.severity != "info"]
    assert fault.cause.startswith("ep_11: It has no numeric /robot/joints")
    assert lab.sql(HASHES) == before and len({content for _, content in before}) == 3
    exported = Exported(lab.out / "lerobot_v3/all")
    assert exported.sources == ["hdf5/day.h5#ep_2"] and exported.info["fps"] == 10
    assert np.array_equal([row["action"] for row in exported.rows], written[0][1:])
    assert exported.shown(0, "top") == list(range(11))


@pytest.mark.parametrize(
    ("mapping", "action_dim", "control", "cameras"),
    [
        (
            'action = ["action"]\ncameras = { eye = "observations/images/b" }',
            14,
            "absolute",
            ["eye"],
        ),
        ('ignore = ["base_action", "*/a"]', 14, "absolute", ["b"]),
        ('action = ["action", "base_action"]\ncameras = {}', 16, "absolute", []),
        ('action = ["observations/qvel"]', 14, "unknown", ["a", "b"]),
    ],
)
def test_a_mapping_overrides_a_known_layout(lab, mapping, action_dim, control, cameras):
    samples.write_aloha(lab.raw / "hdf5/x/0.h5", cameras="ab", mobile=True, size=(48, 48))
    lab.configure(f"[hdf5.files.x]\n{mapping}")
    lab.build()
    [episode] = table_episodes(lab, ASSET).values()
    assert signals(episode)["action"].shape == (12, action_dim)
    assert episode.signals["action"].control == control
    assert [camera.name for camera in episode.cameras] == cameras


def test_ignoring_a_layouts_state_is_refused(lab):
    samples.write_aloha(lab.raw / "hdf5/x/0.h5", cameras=[])
    lab.configure('[hdf5.files.x]\nignore = ["observations"]')
    [refusal] = lab.build().found("signal_missing")
    assert "`ignore` covers observations/qpos" in refusal.cause


def test_no_mapping_changes_the_trajectory_hash_that_1_1_0_gave(lab):
    """The split, exclusions and edits follow it."""
    rows = np.arange(84, dtype="<f4").reshape(12, 7) + 1
    isaac = '{"type": 2, "env_name": "Isaac-Lift"}'
    files = {
        "aloha": ("", None, ["action", "observations/qpos", "base_action"]),
        "isaac": ("data/demo_0/", isaac, ["actions", "obs/joint_pos", "states/robot"]),
        "libero": ("data/demo_0/", "{}", ["actions", "obs/ee_states", "obs/gripper_states"]),
        "states": ("data/demo_0/", "{}", ["actions", "states"]),
    }
    (lab.raw / "hdf5").mkdir()
    for name, (prefix, environment, datasets) in files.items():
        with h5py.File(lab.raw / f"hdf5/{name}.h5", "w") as file:
            for number, dataset in enumerate([*datasets, "other"]):
                file[prefix + dataset] = rows + number + len(name)
            if environment:
                file["data"].attrs["env_args"] = environment
    released = [
        "729ad5c316475a0f2703c5a6220dca1d",
        "4f7710b40f125ed0666cfe7c42b2a951",
        "694e40bebe989dfc85497ab176d82d5a",
        "53ce9b3db6f5fabb0b6f94eb85e888fd",
    ]
    for mapping in ("", 'action = ["other"]', 'action = "next_state"\nstate = ["other"]'):
        lab.configure(f'[hdf5.files."*"]\n{mapping}')
        lab.build()
        assert [content for _, content in lab.sql(HASHES)] == released
