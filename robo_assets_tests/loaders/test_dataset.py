import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, default_collate

from robo_assets import RunSampler, SO100Dataset
from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.lab import Lab
from robo_assets_tests.loaders.sets import (
    all_shown,
    build,
    edit_column,
    every_frame,
    number_in,
    shown,
    write,
)

MIX = {
    "a/av1": SampleDataset(version="v2.0", codec="av1", lengths=(9, 7)),
    "b/long_gop": SampleDataset(gop=250, b_frames=3, lengths=(20, 6), chunks_size=1, seed=10),
    "c/packed": SampleDataset(
        version="v3.0",
        cameras=("front", "wrist"),
        lengths=(7, 9, 8),
        episodes_per_file=2,
        gop=5,
        tasks=("Push.", "Pull."),
        seed=20,
    ),
    "d/images": SampleDataset(version="v3.0", storage="image", lengths=(5, 70), seed=30),
    "e/larger": SampleDataset(lengths=(6,), height=96, width=128, seed=40),
}
EPISODES = [(name, one, e) for name, one in MIX.items() for e in range(len(one.lengths))]
NUMBERS = [number for _, one, episode in EPISODES for number in one.numbers(episode)]


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("mix") / "home")
    for name, sample in MIX.items():
        write(lab, sample, name)
    return build(lab)


def test_every_version_and_storage_gives_its_exact_frame_and_rows(mix):
    dataset = every_frame(mix)
    expected = [(one, e, frame) for _, one, e in EPISODES for frame in range(one.lengths[e])]
    assert len(dataset) == len(expected)
    for number in random.Random(0).sample(range(len(dataset)), len(dataset)):
        sample, (one, episode, frame) = dataset[number], expected[number]
        assert shown(sample) == NUMBERS[number]
        assert np.array_equal(sample[STATE], one.state(episode)[frame])
        assert np.array_equal(sample[ACTION][0], one.action(episode)[frame])
        assert sample["task"] == one.tasks[episode % len(one.tasks)]
        assert dataset.tasks[sample["task_index"]] == sample["task"]
        assert sample["timestamp"] == np.float32(frame / 30)
        counters = [sample[key] for key in ("episode_index", "frame_index", "index")]
        assert counters == [episode, frame, number]


def test_back_ends_give_the_same_pixels(mix):
    pytest.importorskip("torchcodec")
    pyav, torchcodec = (
        every_frame(mix, uint8=True, video_backend=b) for b in ("pyav", "torchcodec")
    )
    unscaled = len(pyav) - 6
    for number in random.Random(0).sample(range(unscaled), unscaled):
        assert all(torch.equal(pyav[number][key], torchcodec[number][key]) for key in CAMERAS)
    assert shown(torchcodec[-1]) == 5
    assert (pyav[-1][CAMERAS[0]].float() - torchcodec[-1][CAMERAS[0]]).abs().mean() < 3


def test_only_frames_with_a_whole_chunk_after_them_count_by_default(mix):
    with pytest.warns(UserWarning, match="5 of 10 episodes give no sample"):
        dataset = SO100Dataset.open(mix, chunk_size=7)
    lengths = [one.lengths[e] - 7 for _, one, e in EPISODES if one.lengths[e] > 7]
    assert (len(dataset), dataset.num_episodes) == (sum(lengths), len(lengths))
    assert dataset.meta.episodes["dataset_to_index"].tolist() == np.cumsum(lengths).tolist()
    assert dataset.meta.episodes["dataset_from_index"][1] == lengths[0]
    assert not any(sample["action_is_pad"].any() for sample in dataset)


def test_actions_past_the_end_repeat_the_last_and_are_marked(mix):
    sample = every_frame(mix)[7]
    assert np.array_equal(sample[ACTION], MIX["a/av1"].action(0)[[7, 8, 8, 8]])
    assert sample["action_is_pad"].tolist() == [False, False, True, True]


def test_offsets_look_back_but_never_into_another_episode(mix):
    dataset = every_frame(mix, observation_offsets=[-2, -1, 0], action_offsets=[-2, 0, 9])
    sample, one = dataset[10], MIX["a/av1"]
    assert [number_in(picture) for picture in sample[CAMERAS[1]]] == [9, 9, 10]
    assert np.array_equal(sample[STATE], one.state(1)[[0, 0, 1]])
    assert np.array_equal(sample[ACTION], one.action(1)[[0, 1, 6]])
    assert sample["action_is_pad"].tolist() == [True, False, True]
    for key in (STATE, *CAMERAS):
        assert sample[f"{key}_is_pad"].tolist() == [True, False, False]


def test_uint8_and_size_apply_to_every_source(mix):
    dataset = every_frame(mix, uint8=True, size=(96, 160))
    assert dataset.meta.features[CAMERAS[0]]["shape"] == [3, 96, 160]
    for number in range(0, len(dataset), 5):
        picture = dataset[number][CAMERAS[0]]
        assert (picture.dtype, picture.shape) == (torch.uint8, (3, 96, 160))
        assert number_in(picture[..., 16:144]) == NUMBERS[number]
        assert not picture[..., :16].any()


def test_changing_a_sample_changes_no_later_one(mix):
    dataset = every_frame(mix)
    spoilt = dataset[3]
    before = {key: spoilt[key].clone() for key in (STATE, ACTION, *CAMERAS)}
    for key in before:
        spoilt[key].zero_()
    assert all(torch.equal(dataset[3][key], value) for key, value in before.items())


def test_source_leads_back_to_the_raw_files(mix):
    dataset, one = every_frame(mix), MIX["c/packed"]
    folder = dataset.data_root / "c/packed"
    source = dataset.source(dataset[42 + 7 + 2]["index"])
    assert (source.episode_id.endswith("c/packed#1"), source.frame_index) == (True, 2)
    assert source.row == (folder / one.data_file(1), 9)
    assert source.pictures[CAMERAS[1]] == (folder / one.video_file(1, "wrist"), 9)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("start_method", "workers"), [("fork", 2), ("spawn", 1)])
def test_workers_are_exact_after_the_parent_has_read(mix, start_method, workers):
    dataset = every_frame(mix, uint8=True)
    assert shown(dataset[20]) == NUMBERS[20]
    sampler = RunSampler(dataset, run_length=4)
    loader = DataLoader(
        dataset, 16, sampler=sampler, num_workers=workers, multiprocessing_context=start_method
    )
    seen = [
        (int(number), number_in(picture))
        for batch in loader
        for number, picture in zip(batch["index"], batch[CAMERAS[1]], strict=True)
    ]
    assert seen == [(number, NUMBERS[number]) for number in RunSampler(dataset, run_length=4)]
    assert shown(dataset[21]) == NUMBERS[21]


def collate_in_many_ways(samples):
    batch = default_collate(samples)
    uncopied = batch[CAMERAS[0]].data_ptr() == samples[0][CAMERAS[0]].data_ptr()
    others = [default_collate(samples[::-1]), default_collate(samples[:2])]
    samples[1][CAMERAS[0]] = samples[1][CAMERAS[0]].flip(-1)
    return uncopied, batch, *others, default_collate(samples)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("options", [{"uint8": True}, {"observation_offsets": [-1, 0]}])
def test_a_workers_batch_is_not_copied_unless_its_samples_were_changed(mix, options):
    dataset, numbers = every_frame(mix, **options), [30, 2, 2, 50]
    [(uncopied, *batches)] = DataLoader(
        dataset, batch_sampler=[numbers], num_workers=1, collate_fn=collate_in_many_ways
    )
    _, *expected = collate_in_many_ways([dataset[number] for number in numbers])
    assert uncopied or sys.platform != "linux"
    for batch, wanted in zip(batches, expected, strict=True):
        assert batch.pop("task") == wanted.pop("task")
        torch.testing.assert_close(batch, wanted, rtol=0, atol=0)


def test_threads_may_share_it(mix):
    dataset, numbers = every_frame(mix), random.Random(0).choices(range(66), k=200)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda number: shown(dataset[number]), numbers))
    assert found == [NUMBERS[number] for number in numbers]


def test_pickle_holds_no_cache_and_outlives_the_index(mix, tmp_path):
    copy = shutil.copytree(mix, tmp_path / "copy")
    dataset = every_frame(copy, data_root=every_frame(mix).data_root)
    all_shown(dataset)
    pickled = pickle.dumps(dataset)
    shutil.rmtree(copy)
    assert len(pickled) < 20_000
    assert all_shown(pickle.loads(pickled)) == NUMBERS


@pytest.mark.parametrize("outputs", ["out", "snapshots/first"])
def test_moved_home_and_its_snapshots_find_their_raw_data(mix, tmp_path, outputs):
    moved = shutil.copytree(mix.parents[2], tmp_path / "moved")
    assert Lab(moved).cli("snapshot", "create", "first").exit_code == 0
    dataset = every_frame(moved / outputs / "so100_index/all")
    assert dataset.data_root == moved / "raw/lerobot"
    assert all_shown(dataset) == NUMBERS


def test_splits_share_no_episode_and_train_is_the_default(lab):
    write(lab, SampleDataset(lengths=(3,) * 8))
    folder = build(lab, "validation_share = 0.4")
    train, validation = every_frame(folder), every_frame(folder, split="validation")
    assert sorted(all_shown(train) + all_shown(validation)) == list(range(24))
    assert train.meta.total_frames == len(train) == train.meta.stats[ACTION]["count"] < 24
    assert len(every_frame(folder, split="all")) == 24


def test_task_is_that_of_the_frame(lab):
    one = SampleDataset(lengths=(6,), tasks=("Reach.", "Grasp."))
    edit_column(write(lab, one) / one.data_file(0), "task_index", lambda _: [0, 0, 1, 1, 1, 0])
    tasks = [sample["task"] for sample in every_frame(build(lab))]
    assert tasks == ["Reach."] * 2 + ["Grasp."] * 3 + ["Reach."]


def test_statistics_are_the_true_ones(mix):
    actions = np.concatenate([one.action(episode) for _, one, episode in EPISODES])
    stats = every_frame(mix).meta.stats[ACTION]
    assert np.array_equal(stats["min"], actions.min(axis=0))
    assert np.allclose(stats["q99"], np.quantile(actions, 0.99, axis=0), atol=1e-3)


def test_import_loads_no_dagster():
    code = "import sys; from robo_assets import SO100Dataset; sys.exit('dagster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"video_backend": "pyva"}, "Did you mean 'pyav'"),
        ({"split": "val"}, "split='val' is not known"),
        ({"split": "validation"}, "holds out no episode"),
        ({"chunk_size": 0}, "chunk_size=0"),
        ({"size": 224}, r"must be \(height, width\)"),
        ({"action_offsets": [0.1]}, "whole numbers of frames"),
        ({"observation_offsets": []}, "one or more"),
    ],
)
def test_wrong_arguments_are_named(mix, options, message):
    with pytest.raises(ValueError, match=message):
        SO100Dataset.open(mix, **options)
