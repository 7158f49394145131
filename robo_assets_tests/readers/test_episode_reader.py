"""Every source's episodes, through the one reader."""

import msgspec
import numpy as np
import pytest

from robo_assets import SO100Dataset
from robo_assets.catalog.assets import RECIPES
from robo_assets.episode.record import ACTION, Episode
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.records import manifests
from robo_assets.samples import mimicgen
from robo_assets.samples.scene import read_number
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab
from robo_assets_tests.yor_recordings import Dataset

ASSETS = ["lerobot_episodes", "yor_patch_dataset", "episode_times", "clip_cache", "frame_shards"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("episodes") / "home")
    recordings.everything(lab)
    lab.configure("[yor]\nimg_size = 48\nstride = 1\n[clips]\nsize = 8\nnum_frames = 2")
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1, demos=2, frames=4, picture_size=48)
    lab.build()
    return lab


def first_episode(lab, asset):
    manifest = next(manifests.all_current(lab.home, asset))
    return RECIPES[asset].episode(lab.home, manifest.episodes[0], manifest)


def numbers(episode, camera):
    track, reader = episode.cameras[camera], EpisodeReader()
    steps = range(episode.num_steps)
    return [read_number(reader.picture(track, track.position(step))) for step in steps]


@pytest.mark.parametrize("asset", ASSETS)
def test_an_episode_is_serialisable_and_reads_alike_in_order_and_at_random(built, asset):
    episode = msgspec.json.decode(msgspec.json.encode(first_episode(built, asset)), type=Episode)
    reader = EpisodeReader()
    assert episode.id and episode.cameras
    assert {len(values) for values in reader.signals(episode).values()} <= {episode.num_steps}
    for track in episode.cameras:
        positions = reader.positions(track)
        assert len(positions) == episode.num_steps
        in_order = dict(reader.pictures(track, positions, []))
        for position in reversed(positions):
            assert np.array_equal(reader.picture(track, position), in_order[position])


@pytest.mark.parametrize("asset", ["lerobot_episodes", "clip_cache"])
def test_each_step_shows_its_own_frame(built, asset):
    episode = first_episode(built, asset)
    assert numbers(episode, 0) == list(range(episode.num_steps))


def test_the_reader_gives_what_the_trainers_get(built):
    yor = next(iter(manifests.all_current(built.home, "yor_patch_dataset")))
    episode = first_episode(built, "yor_patch_dataset")
    patches = Dataset.at(built.out / "yor_patch_dataset" / yor.partition_key)
    assert [numbers(episode, view) for view in range(3)] == [patches.shown(0, v) for v in range(3)]
    episode = first_episode(built, "lerobot_episodes")
    sample = SO100Dataset.open(built.out / "so100_index/all", chunk_size=2)[1]
    assert np.array_equal(EpisodeReader().signals(episode)[ACTION][1:3], sample["action"])


def test_every_source_fills_the_same_columns(built):
    query = """SELECT DISTINCT source, robot_type, round(fps, -1), num_cameras, width > 0,
        height > 0, codec, action_dim, duration_s > 0 FROM episodes ORDER BY ALL"""
    assert built.sql(query) == [
        ("keygrip", None, None, 1, True, True, "png", None, None),
        ("lerobot", "so100", 30, 2, True, True, "h264", 6, True),
        ("mimicgen", None, 20, 0, None, None, None, 7, True),
        ("mimicgen", None, 20, 1, True, True, "raw", 7, True),
        ("strips", None, None, 1, True, True, "png", None, None),
        ("yor", "yor", 30, 3, True, True, "h264", 58, True),
    ]
