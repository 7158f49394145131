from itertools import product

import h5py

from robo_assets import RobotDataset
from robo_assets.readers.replay.options import ReplayCamera
from robo_assets.samples import hdf5 as samples
from robo_assets.samples.mimicgen import START, SampleWorker, write_source
from robo_assets_tests import tiny_model
from robo_assets_tests.episode_tables import table_episodes
from robo_assets_tests.exported import Exported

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
    lab.configure("[sets.all]")
    lab.build(ASSET)
    episode, _ = table_episodes(lab, ASSET).values()
    assert episode.task == lab.manifest(ASSET, "nat_mug_w0").episodes[0].task
    assert "dataset_states_to_obs.py" in episode.lacks["state"] and not episode.cameras
    episode, _ = table_episodes(lab, ASSET, replay=True).values()
    rendered = [camera.options(ReplayCamera).model_camera for camera in episode.cameras]
    assert rendered == list(samples.ROBOMIMIC_CAMERAS)


def test_a_short_state_or_camera_is_told_to_the_set(lab):
    with h5py.File(worker(lab, samples.write_robomimic), "a") as file:
        for name in ("data/demo_0/obs/robot0_eef_pos", "data/demo_1/obs/agentview_image"):
            file[name] = file.pop(name)[:9]
    lab.configure("[sets.all]")
    lab.build(ASSET)
    first, second = table_episodes(lab, ASSET).values()
    assert "9 rows of obs/robot0_eef_pos" in first.lacks["state"]
    assert list(second.broken_cameras) == ["agentview"]


def test_a_demo_with_nan_is_quarantined_and_the_set_takes_the_rest(lab):
    with h5py.File(worker(lab, samples.write_robomimic), "a") as file:
        file["data/demo_1/actions"][3, 0] = float("nan")
    lab.configure("[sets.s]")
    built = lab.build()
    assert built.found("actions_not_finite")[0].episode_id == "mimicgen/nat_mug_w0#demo_1"
    assert built.outcomes["training_set/s"] == "built"
    assert list(table_episodes(lab, ASSET)) == ["mimicgen/nat_mug_w0#demo_0"]


def test_delta_actions_are_neither_thinned_nor_mixed_with_absolute_ones(lab):
    worker(lab, samples.write_robomimic)
    lab.configure("[sets.s]\nfps = 10")
    assert "deltas" in lab.build().found("set_rate")[0].cause
    samples.write_robomimic(lab.raw / "hdf5/abs.hdf5")
    lab.configure('[hdf5.files."abs.hdf5"]\ncontrol = "absolute"\n[sets.s]')
    [mixed] = lab.build().found("set_mixed")
    assert "both absolute and delta" in mixed.cause
    lab.configure(lab.home.config_file.read_text() + "\n" + mixed.remedy.partition("], ")[2][:-1])
    assert lab.build().outcomes["training_set/s"] == "built"


def test_a_set_takes_replayed_pictures_only_when_it_asks(lab):
    merged = worker(lab, samples.write_robomimic)
    with h5py.File(merged, "a") as file:
        for demo, camera in product(("demo_0", "demo_1"), samples.ROBOMIMIC_CAMERAS):
            del file[f"data/{demo}/obs/{camera}_image"]
    tiny_model.simulate(merged, "demo_0"), tiny_model.simulate(merged, "demo_1")
    tiny_model.write_mesh(lab.root / "meshes")
    config = '[mimicgen]\nasset_folders = ["meshes"]\n[sets.s]\nexport = ["lerobot_v3"]\n'
    lab.configure(config)
    assert "replay = true" in lab.build().found("set_mixed")[0].remedy
    lab.configure(config + "replay = true\nsize = [96, 96]")
    assert "each picture is rendered" in lab.build().found("slow_to_read")[0].cause
    pictures = Exported(lab.out / "lerobot_v3/s").pictures(1, "agentview")
    assert list(map(tiny_model.step_shown, pictures)) == list(range(tiny_model.STEPS))
    lab.configure(config + 'replay = true\nsize = [96, 96]\ncache = "lossless"')
    lab.build("frame_cache")
    (lab.root / "meshes").rename(lab.root / "unused")  # so nothing can be rendered
    dataset = RobotDataset.open(lab.out / "sets/s", episode_ends=True, uint8=True)
    cached = (sample["observation.images.agentview"].permute(1, 2, 0) for sample in dataset)
    assert [tiny_model.step_shown(one.numpy()) for one in cached] == [*range(tiny_model.STEPS)] * 2
