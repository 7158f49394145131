"""Our exports in lerobot's own reader and trainer: v3.0 in 0.6.1, and v2.1 in 0.3.3."""

import json

import numpy as np
import pytest
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from interop.recordings import COLUMNS, EXPORTS, FORMAT, expected
from interop.training import ACT, FEW_STEPS, losses, run
from robo_assets import RobotDataset
from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.samples.scene import read_number


def folder(home, export):
    return home / "out" / FORMAT / export


def opened(home, export, **options):
    return LeRobotDataset(f"local/{export}", folder(home, export), **options)


def numbers_in(sample, cameras):
    pictures = ((sample[key] * 255).round().byte().permute(1, 2, 0).numpy() for key in cameras)
    return {read_number(rgb, letterboxed_from=(48, 64)) for rgb in pictures}


def train(root, tmp_path):
    flags = ["--dataset.repo_id=local/export", f"--dataset.root={root}", "--save_checkpoint=false"]
    return run("lerobot-train", *flags, *FEW_STEPS, *ACT, f"--output_dir={tmp_path}/run")


@pytest.mark.parametrize("video_backend", ["pyav", "torchcodec"])
@pytest.mark.parametrize("export", EXPORTS)
def test_every_sample_has_its_frame_and_rows(samples, export, video_backend):
    dataset = opened(samples, export, video_backend=video_backend)
    rows = list(expected(samples, export))
    assert len(dataset) == len(rows) > 0
    for index, (number, state, action, task) in enumerate(rows):
        sample = dataset[index]
        shown = numbers_in(sample, dataset.meta.camera_keys)
        assert shown == (set() if export == "no_camera" else {number}), index
        assert (sample["index"], sample["task"]) == (index, task)
        if state is None:
            assert STATE not in sample
            assert np.allclose(sample[ACTION], action, atol=1e-6)  # from a CSV file
        else:
            assert np.array_equal(sample[STATE], state)
            assert np.array_equal(sample[ACTION], action)


def test_chunks_stop_at_each_episodes_end(samples):
    dataset = opened(samples, "mixed", delta_timestamps={ACTION: [0, 1 / 30, 2 / 30]})
    ours = RobotDataset.open(samples / "out/sets/mixed", chunk_size=3, episode_ends=True)
    for index, mine in enumerate(ours):
        theirs = dataset[index]
        for key in (ACTION, "action_is_pad", "episode_index", "frame_index", "timestamp"):
            assert torch.equal(theirs[key], mine[key]), (index, key)


def test_further_columns_keep_their_values(samples):
    sample = opened(samples, "columns")[5]
    for name, (dtype, value) in COLUMNS.items():
        assert (sample[name] if dtype == "string" else sample[name].tolist()) == value(5), name


@pytest.mark.parametrize("export", ["held_out", "held_out_validation"])
def test_both_shares_are_normalised_with_the_training_statistics(samples, export):
    ours = json.loads((samples / "out/sets/held_out/stats.json").read_text())
    theirs = opened(samples, export).meta.stats
    for key in (STATE, ACTION):
        for name in ("mean", "std", "min", "max"):
            assert np.allclose(theirs[key][name], ours[key][name], atol=1e-4), (key, name)


@pytest.mark.skipif(FORMAT != "lerobot_v3", reason="0.3.3 has no streaming reader")
@pytest.mark.parametrize("export", ["single", "copied", "remuxed", "cut", "mixed", "stateless"])
def test_the_streaming_reader_gives_the_right_frames(samples, export):
    from lerobot.datasets.streaming_dataset import StreamingLeRobotDataset

    root = folder(samples, export)
    dataset = StreamingLeRobotDataset(f"local/{export}", root, buffer_size=1)
    shown = {int(one["index"]): numbers_in(one, dataset.meta.camera_keys) for one in dataset}
    right = {index: {row[0]} for index, row in enumerate(expected(samples, export))}
    assert shown == right
    assert "streaming reader can read" in (root / "README.md").read_text()


@pytest.mark.skipif(FORMAT != "lerobot_v3", reason="0.3.3 has no such tools")
def test_lerobots_own_tools_keep_the_frames_and_the_quantiles(samples, tmp_path):
    from lerobot.datasets.dataset_tools import delete_episodes, merge_datasets

    parts = [opened(samples, "copied"), opened(samples, "cut")]
    merged = merge_datasets(parts, "local/merged", tmp_path / "merged")
    numbers = [{row[0]} for name in ("copied", "cut") for row in expected(samples, name)]
    cameras = merged.meta.camera_keys
    assert [numbers_in(merged[index], cameras) for index in range(len(merged))] == numbers
    fewer = delete_episodes(parts[1], [0], tmp_path / "fewer", "local/fewer")
    assert "q01" in fewer.meta.stats[ACTION]


@pytest.mark.parametrize("export", ["copied", "remuxed", "encoded", "mixed", "held_out", "columns"])
def test_act_trains(samples, tmp_path, export):
    assert len(losses(train(folder(samples, export), tmp_path))) == 4


def test_real_merged_export_shows_what_the_raw_files_show(home):
    dataset = opened(home, "merged")
    raw = RobotDataset.open(home / "out/sets/merged", chunk_size=1, episode_ends=True)
    for index in [*range(0, 4984, 499), *range(4984, len(raw), 53)]:
        theirs, mine = dataset[index], raw[index]
        assert torch.equal(theirs[ACTION], mine[ACTION][0])
        # The v2.0 episodes keep their pixels; the few in AV1 were encoded to match their codec.
        limit = 0 if index < 4984 else 0.02
        assert all((theirs[key] - mine[key]).abs().mean() <= limit for key in raw.camera_keys)


@pytest.mark.skipif(FORMAT != "lerobot_v3", reason="0.3.3 has no streaming reader")
def test_real_merged_export_streams_every_row_with_its_own_frames(home):
    from lerobot.datasets.streaming_dataset import StreamingLeRobotDataset

    raw = RobotDataset.open(home / "out/sets/merged", chunk_size=1, episode_ends=True)
    streamed = set()
    for theirs in StreamingLeRobotDataset("local/merged", folder(home, "merged"), buffer_size=1):
        mine = raw[index := int(theirs["index"])]
        limit = 0 if index < 4984 else 0.02
        assert all((theirs[key] - mine[key]).abs().mean() <= limit for key in raw.camera_keys)
        streamed.add(index)
    assert len(streamed) == len(raw)


def test_act_trains_on_real_v2_and_v3_recordings_merged(home, tmp_path):
    log = train(folder(home, "merged"), tmp_path)
    assert f"dataset.num_frames={4984 + 318} " in log
    assert len(losses(log)) == 4
