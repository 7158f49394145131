import h5py

from robo_assets.samples import hdf5 as samples
from robo_assets.samples.mimicgen import START, SampleWorker, write_source
from robo_assets_tests.episode_tables import table_episodes
from robo_assets_tests.exports import Exported

ASSET = "episode_times"


def worker(lab, write, **options):
    write_source(lab.raw / "mimicgen/source.hdf5")
    sample = SampleWorker(lab.raw / "mimicgen", "nat_mug_w0")
    sample.write_finished([START, START + 30])
    return write(sample.merged, **options)


def test_a_kitchen_campaign_is_exported_with_robocasas_mapping(lab):
    with h5py.File(worker(lab, samples.write_robocasa)) as file:
        mode = file["data/demo_1/actions"][:, 11].astype("float32").tolist()
    lab.configure('[sets.all]\nselection = true\nexport = ["lerobot_v21"]')
    lab.build()
    exported = Exported(lab.out / "lerobot_v21/all")
    assert exported.shown(1, "robot0_eye_in_hand") == list(range(12))
    assert exported.json("meta/tasks.jsonl")["task"] == samples.ROBOCASA_TASK
    modality = exported.json("meta/modality.json")
    assert modality["state"]["gripper_qpos"]["start"] == 14
    assert modality["action"]["control_mode"]["start"] == 4
    assert [action[4] for action in exported.column("action", 1)] == mode
    facts = "SELECT DISTINCT cameras[1], state_dim FROM episodes"
    assert lab.sql(facts) == [("robot0_agentview_left_image", 9)]


def test_demos_without_observations_lack_a_state_and_are_replayed_on_request(lab):
    worker(lab, samples.write_robomimic, observations=False)
    lab.build(ASSET)
    episode, _ = table_episodes(lab, ASSET).values()
    assert episode.task == lab.manifest(ASSET, "nat_mug_w0").episodes[0].task
    assert "dataset_states_to_obs.py" in episode.lacks["state"] and not episode.cameras
    episode, _ = table_episodes(lab, ASSET, replay=True).values()
    assert [track.model_camera for track in episode.cameras] == list(samples.ROBOMIMIC_CAMERAS)


def test_a_short_state_or_camera_is_told_to_the_set(lab):
    with h5py.File(worker(lab, samples.write_robomimic), "a") as file:
        for name in ("data/demo_0/obs/robot0_eef_pos", "data/demo_1/obs/agentview_image"):
            file[name] = file.pop(name)[:9]
    lab.build(ASSET)
    first, second = table_episodes(lab, ASSET).values()
    assert "9 rows of obs/robot0_eef_pos" in first.lacks["state"]
    assert list(second.broken_cameras) == ["agentview"]
