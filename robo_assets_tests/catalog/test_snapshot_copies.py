"""A snapshot's folder, on a machine that never had its home."""

import re
import shutil

import pytest

from robo_assets import RobotDataset, SO100Dataset
from robo_assets.core.errors import BadInput
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.scene import read_number
from robo_assets_tests import recordings
from robo_assets_tests.catalog.conftest import Asking
from robo_assets_tests.lab import tree

SETS = """
[sets.blocks]
where = "source = 'lerobot'"
export = ["lerobot_v3"]
[sets.towels]
where = "source = 'yor'"
[sets.aloha]
where = "source = 'hdf5'"
task = "Fold."
"""


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    lab = Asking.create(tmp_path_factory.mktemp("built") / "home")
    recordings.dataset(lab, "ada/blocks", 1)
    lab.record("fold/ep_1", 1)
    write_aloha(lab.raw / "hdf5/fold/episode_0.hdf5", steps=6)
    lab.configure(recordings.SMALL + SETS)
    assert set(lab.build().outcomes.values()) == {"built"}
    return lab


@pytest.fixture
def built(_built, lab):
    return _built.copy_to(lab)


def carried_away(lab, *flags):
    lab.do("snapshot", "create", "paper", *flags)
    copy = shutil.copytree(lab.home.snapshots / "paper", lab.root.parent / "there/archive")
    lab.do("snapshot", "delete", "paper")
    shutil.rmtree(lab.root)
    return copy


def first_picture(dataset, index):
    return dataset[index][dataset.camera_keys[0]].permute(1, 2, 0).numpy()


def test_with_raw_it_loads_verifies_and_answers_why(built):
    copy = carried_away(built, "--with-raw")
    before = tree(copy)
    for name in ("blocks", "towels", "aloha"):
        dataset = RobotDataset.open(copy / "sets" / name, chunk_size=1, uint8=True)
        assert read_number(first_picture(dataset, 2)) == 2
    assert len(SO100Dataset.open(copy / "so100_index/all", chunk_size=1)) == 7
    assert re.search(r"Read \d\d files", built.do("verify", "--home", copy).stderr)
    for command in ("findings",), ("impact", "yor/fold/ep_1"), ("why", "yor/fold/ep_1"):
        built.do(*command, "--home", copy)
    assert built.rows("sql", "SELECT count(*) AS n FROM episodes", "--home", copy) == [{"n": 4}]
    video = "lerobot_v3/blocks/videos/observation.images.image/chunk-000/file-000.mp4"
    (row,) = built.rows("why", copy / video, "--episode", 1, "--frame", 3, "--home", copy)
    assert (row["episode_id"], row["source_frame"]) == ("lerobot/ada/blocks#1", 3)
    assert tree(copy) == before and not (copy / ".robo-assets").exists()


def test_damage_to_a_raw_file_that_it_took_along_is_found(built):
    copy = carried_away(built, "--with-raw")
    video = next(copy.glob("recordings/**/odin.mp4"))
    video.chmod(0o644)
    video.write_bytes(video.read_bytes()[::-1])
    rows = built.rows("verify", "--home", copy, exit_code=1)
    assert {row["path"].rpartition("/")[2] for row in rows} == {"odin.mp4"}


def test_raw_files_are_never_linked_or_made_read_only(built):
    built.do("snapshot", "create", "paper", "--with-raw")
    files = [path.stat() for path in built.raw.rglob("*") if path.is_file()]
    assert {(file.st_nlink, file.st_mode & 0o200) for file in files} == {(1, 0o200)}


def test_without_raw_it_answers_why_and_says_what_a_set_lacks(built):
    copy = carried_away(built)
    rows = built.rows("why", copy / "sets/towels/index.json", "--frame", 1, "--home", copy)
    assert {row["episode_id"] for row in rows} == {"yor/fold/ep_1"}
    with pytest.raises(BadInput, match="--with-raw"):
        RobotDataset.open(copy / "sets/blocks")
    assert "never changes" in built.refusal("build", "--home", copy)


def test_a_loader_names_the_sets_of_a_snapshot(built):
    built.do("snapshot", "create", "paper")
    with pytest.raises(BadInput, match=r"sets/aloha, sets/blocks, sets/towels"):
        RobotDataset.open(built.home.snapshots / "paper")
