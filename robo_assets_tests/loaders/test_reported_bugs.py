"""Cases from LeRobot's public bug reports, from the raw files to the samples."""

import gc
import random
import shutil

import av
import numpy as np
import psutil
import pytest

from robo_assets import SO100Dataset
from robo_assets.formats.lerobot.keys import ACTION
from robo_assets.formats.video.seeking import OPEN_VIDEOS
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.lab import Lab
from robo_assets_tests.loaders.sets import (
    all_shown,
    build,
    edit_column,
    every_frame,
    script_index,
    shown,
    write,
)

EPISODES = "meta/episodes/chunk-000/file-000.parquet"
PACKED = SampleDataset(version="v3.0", lengths=(7, 9, 8), gop=5, b_frames=2)


@pytest.fixture(params=["pyav", "torchcodec"])
def backend(request):
    if request.param == "torchcodec":
        pytest.importorskip("torchcodec")
    return {"video_backend": request.param}


def shift_episodes(raw, seconds, dtype=float):
    for camera in PACKED.cameras:
        for end in ("from", "to"):
            column = f"videos/observation.images.{camera}/{end}_timestamp"
            edit_column(
                raw / EPISODES, column, lambda all: [float(dtype(t + seconds)) for t in all]
            )


def rewrite_video(path, rearrange):
    """Keeps the packets, at the frames that `rearrange` pairs them with."""
    with av.open(shutil.move(path, path.with_suffix(".old"))) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for frame, content in rearrange([bytes(packet) for packet in old.demux() if packet.size]):
            packet = av.Packet(content)
            packet.stream, packet.time_base = stream, old.streams.video[0].time_base
            packet.duration = round(1 / (30 * packet.time_base))
            packet.pts = packet.dts = round(frame * packet.duration)
            packet.is_keyframe = True
            new.mux(packet)
    path.with_suffix(".old").unlink()


@pytest.mark.parametrize("error_seconds", [2e-4, -2e-4])
def test_from_timestamp_slightly_off(lab, backend, error_seconds):
    shift_episodes(write(lab, PACKED), error_seconds)
    assert all_shown(every_frame(build(lab), **backend)) == list(range(24))


@pytest.fixture(scope="module")
def deep_in_a_long_video(tmp_path_factory):
    """A set's folder, and how many frames of each video come before its episodes."""
    lab = Lab.create(tmp_path_factory.mktemp("deep") / "home")
    one, before = SampleDataset(version="v3.0", lengths=(7, 9), gop=1), 30 * 1100 + 1
    raw = write(lab, one)
    for camera in one.cameras:
        rewrite_video(
            raw / one.video_file(0, camera), lambda all: enumerate(all[-1:] * before + all)
        )
    shift_episodes(raw, before / 30, np.float32)
    return build(lab), before


def test_episode_deep_in_a_long_video(deep_in_a_long_video, backend):
    folder, before = deep_in_a_long_video
    dataset = every_frame(folder, **backend)
    assert all_shown(dataset) == list(range(16))
    assert {position for _, position in dataset.source(9).pictures.values()} == {before + 9}


@pytest.fixture(scope="module")
def split_at_373(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("boundary") / "home")
    write(lab, SampleDataset(version="v3.0", lengths=(373, 4)))
    return build(lab)


def test_last_frame_before_a_boundary_at_373_frames_is_not_the_next_episodes(split_at_373, backend):
    dataset = every_frame(split_at_373, **backend)
    found = [(shown(dataset[n]), dataset[n]["episode_index"]) for n in (373, 372, 371)]
    assert found == [(373, 1), (372, 0), (371, 0)]


def test_video_one_frame_short_loses_that_row_and_repeats_no_picture(lab, backend):
    one = SampleDataset(lengths=(8,), gop=1)
    rewrite_video(write(lab, one) / one.video_file(0, "image2"), lambda all: enumerate(all[:-1]))
    assert all_shown(every_frame(build(lab), **backend)) == list(range(7))


def test_video_with_an_unsteady_clock(lab, backend):
    one = SampleDataset(lengths=(8,), gop=1)
    video = write(lab, one) / one.video_file(0, "image")
    rewrite_video(video, lambda all: [(n + 0.4 * (n % 3 == 1), p) for n, p in enumerate(all)])
    assert all_shown(every_frame(build(lab), **backend)) == list(range(8))


def test_rows_whose_clock_jitters_keep_their_own_frames(lab):
    one = SampleDataset(lengths=(8,))
    stamps = [frame / 30 for frame in (0, 0.9, 2.2, 3.4, 4.6, 5.2, 6, 7)]
    edit_column(write(lab, one) / one.data_file(0), "timestamp", lambda _: stamps)
    assert all_shown(every_frame(build(lab))) == list(range(8))


def assert_rows_match_pictures(dataset, one):
    actions = np.concatenate([one.action(episode) for episode in range(len(one.lengths))])
    assert all_shown(dataset) == list(range(len(actions)))
    assert np.array_equal([sample[ACTION][0] for sample in dataset], actions)


def test_episode_listed_in_the_wrong_parquet_file(lab):
    one = SampleDataset(version="v3.0", lengths=(7, 9, 8), episodes_per_file=2)
    edit_column(write(lab, one) / EPISODES, "data/file_index", lambda _: [0, 1, 1])
    assert_rows_match_pictures(every_frame(build(lab)), one)


def test_from_and_to_indices_that_are_not_cumulative(lab):
    raw = write(lab, PACKED)
    edit_column(raw / EPISODES, "dataset_from_index", lambda _: [0, 0, 0])
    edit_column(raw / EPISODES, "dataset_to_index", lambda _: PACKED.lengths)
    assert_rows_match_pictures(every_frame(build(lab)), PACKED)


def test_one_frame_episode_shifts_no_other(lab):
    write(lab, SampleDataset(version="v3.0", lengths=(4, 1, 5)))
    assert all_shown(every_frame(build(lab))) == [0, 1, 2, 3, 5, 6, 7, 8, 9]


@pytest.mark.slow
def test_shuffling_over_500_videos_keeps_memory_and_open_files_bounded(tmp_path, backend):
    first = SampleDataset(lengths=(4,), height=240, width=320).write(tmp_path / "first")
    for path in first.rglob("episode_000000.*"):
        folder = tmp_path / "set" / path.parent.relative_to(first)
        folder.mkdir(parents=True)
        for episode in range(250):
            (folder / f"episode_{episode:06d}{path.suffix}").hardlink_to(path)
    index = script_index(tmp_path, (4,) * 250)
    dataset = SO100Dataset(tmp_path, index, chunk_size=2, uint8=True, **backend)
    process, order = psutil.Process(), random.Random(0).sample(range(500), 500)
    files_before = process.num_fds()
    gc.disable()  # nothing may wait for it
    try:
        for done, number in enumerate(order):
            assert shown(dataset[number]) == number % 2
            if done == 80:
                warm_bytes = process.memory_info().rss
        assert process.num_fds() - files_before <= 2 * OPEN_VIDEOS
        assert process.memory_info().rss - warm_bytes < 40e6
    finally:
        gc.enable()
