"""Whatever is lost of any recording, the outputs stay as they are until --prune."""

import shutil

import pytest

from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("lost") / "home")
    recordings.everything(lab)
    recordings.png_episode(lab, "grip/b", 2)
    cameras = ("front", "side", "wrist")
    SampleDataset(lengths=(4, 5), cameras=cameras, seed=7).write(lab.raw / "lerobot/v2")
    SampleDataset(lengths=(4, 5), version="v3.0", episodes_per_file=1).write(lab.raw / "lerobot/v3")
    lab.build()
    return lab


@pytest.fixture
def lab(_built, tmp_path):
    lab = Lab(shutil.copytree(_built.root, tmp_path / "home"))
    lab.build()
    return lab


def deleted(path):
    pass


def dangling(path):
    path.symlink_to("unmounted")


def emptied(path):
    path.mkdir()


@pytest.mark.parametrize(
    ("pattern", "lose"),
    [
        ("yor/fold/ep_1/odin.mp4", deleted),
        ("yor/fold/ep_1/robot_data.csv", dangling),
        ("keygrip/grip/a/*4.png", deleted),
        ("keygrip/grip/a/*4.png", dangling),
        ("strips/push-1.png", dangling),
        ("mimicgen/episode_times.tsv", deleted),
        ("mimicgen/*/*/demo.hdf5", dangling),
        ("lerobot/v2", deleted),
        ("lerobot/v2", dangling),
        ("lerobot/v2/videos", emptied),
        ("lerobot/v2/videos/*/*front", deleted),
        ("lerobot/v2/data/*/*1.parquet", deleted),
        ("lerobot/v2/meta/info.json", deleted),
        ("lerobot/v3/meta/episodes", dangling),
        ("lerobot/v3/videos/*/*/*1.mp4", dangling),
    ],
)
def test_a_loss_is_told_and_changes_no_output_until_the_files_are_back(lab, pattern, lose):
    before, path = tree(lab.out), min(lab.raw.glob(pattern))
    aside = path.rename(lab.root / "aside")
    lose(path)
    assert {"failed", "orphaned"} & set(lab.build().outcomes.values())
    assert tree(lab.out) == before
    if lose is not deleted:
        path.rmdir() if lose is emptied else path.unlink()
    aside.rename(path)
    assert lab.build().units_run == 0
    assert tree(lab.out) == before


def test_a_camera_is_not_swapped_though_episodes_arrive_meanwhile_but_prune_lets_it_go(lab):
    cameras = ("front", "side", "wrist")
    dataset = SampleDataset(lengths=(4, 5, 6), cameras=cameras, seed=7).write(
        lab.raw / "lerobot/v2"
    )
    shutil.rmtree(dataset / "videos/chunk-000/observation.images.front")
    built = lab.build()
    assert built.outcomes["so100_index/all"] == "failed"
    assert "front/episode_000000.mp4" in built.found("input_unreachable")[0].path
    assert lab.build(prune=True).outcomes["so100_index/all"] == "built"


def test_a_new_file_beside_lost_frames_is_no_new_recording(lab):
    last = max((lab.raw / "keygrip/grip/a").iterdir())
    last.rename(last.with_name("preview.png"))
    assert lab.build().outcomes["clip_cache/grip"] == "failed"


def test_what_lerobot_deletes_and_a_shorter_recording_are_no_loss(lab):
    shutil.rmtree(lab.raw / "lerobot/v2")
    SampleDataset(lengths=(4,), seed=7).write(lab.raw / "lerobot/v2")
    shutil.rmtree(lab.raw / "keygrip/grip/a")
    max(recordings.png_episode(lab, "grip/a", 9).iterdir()).unlink()
    assert set(lab.build().outcomes.values()) == {"built", "fresh"}
