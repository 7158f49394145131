"""Our dataset, statistics and launcher against lerobot itself. `interop/run` runs this."""

import json
import shutil

import pytest
import torch

from interop.training import ACT, FEW_STEPS, losses, run
from robo_assets import SO100Dataset
from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.loaders.pictures import PictureMaker
from robo_assets.loaders.torchcodec_seek import TorchcodecSeeker
from robo_assets.samples.scene import draw
from robo_assets.samples.video import write_video

SMALL_RUN = ["--size=96x128", *FEW_STEPS]
DIFFUSION = ["--policy.type=diffusion", "--policy.down_dims=[16,32]"]


def training_set(home, name):
    return home / "out" / "so100_index" / name


def launch(index, *flags, status=0):
    return run("robo-assets-train", f"--index={index}", *flags, status=status)


def test_act_trains_on_a_mix_of_v2_and_v3(home, tmp_path):
    folder = training_set(home, "all")
    datasets = json.loads((folder / "index.json").read_text())["datasets"].values()
    assert {dataset["format_version"] for dataset in datasets} == {"v2.0", "v3.0"}
    log = launch(folder, *SMALL_RUN, *ACT, "--num_workers=2", f"--output_dir={tmp_path}/run")
    assert f"dataset.num_frames={4984 + 318} " in log
    assert len(losses(log)) == 4

    from safetensors.torch import load_file

    (saved,) = tmp_path.glob("run/checkpoints/last/*/policy_preprocessor_*normalizer*")
    ours = SO100Dataset.open(folder).meta.stats[ACTION]
    assert torch.equal(load_file(saved)["action.mean"], ours["mean"])


def test_runs_validation_and_resuming(home, tmp_path):
    folder, runs = training_set(home, "held_out"), ["--run-length=2", "--size=96x128"]
    flags = ["--save_freq=2", "--eval_steps=4", "--max_eval_samples=8", "--policy.use_vae=false"]
    log = launch(folder, *SMALL_RUN, *ACT, *runs, *flags, f"--output_dir={tmp_path}/run")
    assert len(losses(log, "eval_loss=")) == 1
    config = tmp_path / "run/checkpoints/000002/pretrained_model/train_config.json"
    assert "pictures of 96x128" in launch(
        folder, "--resume=true", f"--config_path={config}", status=2
    )
    resumed = launch(folder, *runs, "--resume=true", f"--config_path={config}")
    assert "Resuming data order at epoch 0, sample 8" in resumed
    assert losses(resumed) == pytest.approx(losses(log)[2:], abs=0.05)


def test_diffusion_trains_with_its_history_of_observations(home, tmp_path):
    flags = ["--run-length=2", "--steps=2", "--save_checkpoint=false"]
    log = launch(
        training_set(home, "all"), *SMALL_RUN, *DIFFUSION, *flags, f"--output_dir={tmp_path}/r"
    )
    assert len(losses(log)) == 2


@pytest.mark.parametrize(
    ("name", "policy", "note"),
    [
        ("mixed", ACT, ""),
        ("columns", ACT, "does not get the further column observation.force"),
        ("stateless", ACT, "The set has no state"),
        ("stateless", DIFFUSION, "The set has no state"),
    ],
)
def test_general_set_trains_in_place(samples, tmp_path, name, policy, note):
    flags = ["--steps=2", "--save_checkpoint=false", f"--output_dir={tmp_path}/run"]
    log = launch(samples / "out/sets" / name, *SMALL_RUN, *policy, *flags)
    assert len(losses(log)) == 2
    assert note in log
    assert "ERROR" not in log


def test_trainer_draws_by_the_sets_weights(samples, tmp_path):
    folder = shutil.copytree(samples / "out/sets/mixed", tmp_path / "set")
    index = json.loads((folder / "index.json").read_text())
    heavy, *others = index["episodes"]
    heavy["weight"] = 1e9
    for member in others:  # drawing one of these would stop the run
        [action] = (one for one in member["episode"]["streams"] if one["name"] == "action")
        action["data"]["uri"] = "absent.parquet"
    (folder / "index.json").write_text(json.dumps(index))
    flags = [f"--dataset.root={samples}", "--save_checkpoint=false", f"--output_dir={tmp_path}/run"]
    log = launch(folder, *SMALL_RUN, *ACT, *flags)
    assert "drawn by the set's weights" in log
    assert len(losses(log)) == 4


def test_missing_statistics_stop_the_run(home, tmp_path):
    folder = shutil.copytree(training_set(home, "all"), tmp_path / "set")
    stats = json.loads((folder / "stats.json").read_text())
    (folder / "stats.json").write_text(json.dumps({ACTION: stats[ACTION]}))
    flags = [f"--dataset.root={home}/raw/lerobot", f"--output_dir={tmp_path}/run"]
    log = launch(folder, *SMALL_RUN, *ACT, *flags, status=1)
    assert "act needs mean and std of observation.state" in log


def test_flag_that_would_be_ignored_is_refused(home):
    assert "`where`" in launch(training_set(home, "all"), "--dataset.episodes=[0]", status=2)


def test_relative_actions_are_not_normalised_with_absolute_statistics(home, tmp_path):
    flags = ["--policy.type=pi05", "--policy.use_relative_actions=true", "--policy.device=cpu"]
    flags += ["--policy.push_to_hub=false", f"--output_dir={tmp_path}/run"]
    assert "absolute actions" in launch(training_set(home, "all"), *flags, status=2)


def test_pi05_quantile_normaliser_accepts_our_statistics(home):
    from lerobot.policies.pi05.configuration_pi05 import PI05Config
    from lerobot.processor import NormalizerProcessorStep, TransitionKey
    from lerobot.processor.converters import create_transition
    from lerobot.utils.feature_utils import dataset_to_policy_features

    dataset = SO100Dataset.open(training_set(home, "v3"), episode_ends=True, size=(24, 32))
    batch = torch.utils.data.default_collate(list(dataset))
    modes = PI05Config(device="cpu").normalization_mapping
    assert modes["STATE"].name == modes["ACTION"].name == "QUANTILES"
    normalise = NormalizerProcessorStep(
        dataset_to_policy_features(dataset.meta.features), modes, dataset.meta.stats
    )
    done = normalise(create_transition({STATE: batch[STATE]}, batch[ACTION][:, 0]))
    for values in (done[TransitionKey.OBSERVATION][STATE], done[TransitionKey.ACTION]):
        ends = values.quantile(torch.tensor([0.01, 0.99]), dim=0)
        assert ends.flatten().tolist() == pytest.approx([-1] * 6 + [1] * 6, abs=1e-3)


@pytest.mark.parametrize("history", [None, [-1, 0]])
@pytest.mark.parametrize("video_backend", ["pyav", "torchcodec"])
def test_samples_equal_those_of_lerobots_own_dataset(home, video_backend, history):
    from lerobot.datasets import LeRobotDataset

    cameras = dict(
        zip(CAMERAS, ("observation.images.front", "observation.images.wrist"), strict=True)
    )
    offsets = {ACTION: range(50)} | dict.fromkeys(
        [STATE, *cameras.values()] if history else [], history
    )
    theirs = LeRobotDataset(
        "local/rewritten_v3",
        home / "raw/lerobot/phospho/rewritten_v3",
        delta_timestamps={key: [step / 30 for step in steps] for key, steps in offsets.items()},
        video_backend=video_backend,
    )
    ours = SO100Dataset.open(
        training_set(home, "v3"),
        video_backend=video_backend,
        episode_ends=True,
        observation_offsets=history,
    )
    assert len(ours) == len(theirs) == 318
    for number in range(len(ours)):
        mine, expected = ours[number], theirs[number]
        assert mine.pop("task") == expected["task"]
        del mine["task_index"]  # a set numbers the tasks of all its datasets afresh
        for key, value in mine.items():
            feature, pad, _ = key.partition("_is_pad")
            assert torch.equal(value, expected[cameras.get(feature, feature) + pad]), (number, key)


def test_back_ends_agree_on_bt709_colours_with_lerobots_pyav(tmp_path):
    makers = {seeker: PictureMaker(None, uint8=True) for seeker in (VideoSeeker, TorchcodecSeeker)}
    for matrix in ("bt709", "smpte170m"):
        video, options = tmp_path / f"{matrix}.mp4", {"x264-params": f"colormatrix={matrix}"}
        write_video(video, [draw(0, 96, 128)] * 2, options=options)
        pictures = [
            one.tensor([kind().frame_at(str(video), 0, 0.01)]) for kind, one in makers.items()
        ]
        assert torch.equal(*pictures), matrix
