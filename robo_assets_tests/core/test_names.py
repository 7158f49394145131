import os

import dagster as dg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from robo_assets.core.names import partition_key, split_key
from robo_assets.storage.listing import list_folder, walk
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab

file_names = st.text(min_size=1) | st.binary(min_size=1).map(os.fsdecode)


@given(variant=st.sampled_from(["", "px128"]), name=file_names)
@example(variant="", name="a...b")
@example(variant="", name="px128:fold")
@example(variant="", name="../x\n")
def test_any_name_survives_as_a_key_that_dagster_accepts(variant, name):
    key = partition_key(variant, name)
    assert split_key(key) == (variant, name)
    assert ".." not in key and not set(key) & set("|,[]\n")
    assert key.encode().decode() == key
    assert dg.StaticPartitionsDefinition([key]).get_partition_keys() == [key]


@pytest.mark.parametrize("name", ["fold towel", "val/walker-run", "수건 접기", "it's"])
def test_ordinary_names_are_their_own_keys(name):
    assert partition_key("", name) == name


def test_listing_skips_litter_and_notices_a_copy_under_way(tmp_path):
    for name in ("b.png", "a.png", ".DS_Store", "._a.png", "Thumbs.db"):
        (tmp_path / name).touch()
    for name in ("ep", "@eaDir", ".ipynb_checkpoints"):
        (tmp_path / name).mkdir()
    (tmp_path / "loop").symlink_to("loop")
    found = list_folder(tmp_path)
    assert (found.files, found.folders, found.broken) == (["a.png", "b.png"], ["ep"], ["loop"])
    assert not found.arriving
    (tmp_path / ".c.png.Xy12Ab").touch()
    assert list_folder(tmp_path).arriving


def test_walk_leaves_a_loop_of_links(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert [folder for folder, _ in walk(tmp_path)] == [tmp_path, tmp_path / "a"]


def test_a_home_with_a_question_mark_writes_nothing_beside_itself(tmp_path):
    lab = Lab.create(tmp_path / "what?")
    recordings.png_episode(lab, "grip/a", 1)
    done = lab.cli("build")
    assert done.exit_code == 1 and "a path that has a question mark" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["what?"]
