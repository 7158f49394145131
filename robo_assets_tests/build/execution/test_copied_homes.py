"""A copy of a home leaves alone what the original built, and a home that moved keeps all of it."""

import os
import shutil
import socket
from pathlib import Path

import pytest

from robo_assets.records import journal
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.lerobot_datasets import write_episodes

FOLD = "yor_patch_dataset/fold"
SMALL = "[yor]\nimg_size = 8\n"


@pytest.fixture(params=["absolute", "link"])
def disk(lab, tmp_path, request):
    """The folder outside the home into which it has built."""
    (disk := tmp_path / "disk").mkdir()
    if request.param == "link":
        lab.out.symlink_to(disk)
    lab.configure(SMALL + (f"out = '{disk}'" if request.param == "absolute" else ""))
    for seed in (1, 2):
        recordings.yor(lab, f"fold/ep_{seed}", seed)
    lab.build()
    return disk


def copied(lab, name="copy"):
    return Lab(shutil.copytree(lab.root, lab.root.with_name(name), symlinks=True))


def as_1_1_0_left(lab):
    (lab.home.records / "place.json").unlink()


def shrink(lab):
    shutil.rmtree(lab.raw / "yor/fold/ep_1")


@pytest.mark.parametrize("is_old", [False, True])
def test_a_copy_neither_rebuilds_nor_prunes_the_originals_outputs(lab, disk, is_old):
    if is_old:
        as_1_1_0_left(lab)
    before, copy = tree(disk), copied(lab)
    assert copy.build().outcomes == copy.build(prune=True).outcomes == {FOLD: "fresh"}
    assert copy.build(force=True).outcomes == {FOLD: "failed"}
    shrink(copy)
    (refusal,) = copy.build().found("foreign_file")
    assert ("copied here" if is_old else f"It belongs to {lab.root},") in refusal.cause
    shutil.rmtree(copy.raw / "yor")
    (note,) = copy.build(prune=True).found("output_moved")
    assert note.remedy == "They belong to the original."
    assert copy.cli("gc").exit_code == 0
    assert tree(disk) == before
    shrink(lab)
    assert lab.build().outcomes == {FOLD: "built"}


def test_a_copy_builds_elsewhere_from_files_of_its_own(lab, disk):
    before, copy = tree(disk), copied(lab)
    copy.configure(SMALL + "out = 'mine'")
    built = copy.build()
    assert built.units_run == 0 and "Delete" not in built.found("output_moved")[0].message
    for path in (copy.root / "mine").rglob("*.pth"):
        path.write_bytes(b"edited")
    assert tree(disk) == before


def test_not_even_replace_takes_what_the_original_built_later(lab, disk):
    copy = copied(lab)
    for home in (lab, copy):
        recordings.yor(home, "wipe/ep_1", 3)
        recordings.yor(home, "fold/ep_3", 3)
    lab.build()
    before = tree(disk)
    assert set(copy.build(replace=True).outcomes.values()) == {"failed"}
    assert "Move it away" not in copy.cli("verify").stdout
    assert tree(disk) == before


def test_a_copy_is_known_after_the_original_was_renamed(lab, disk):
    before, copy = tree(disk), copied(lab)
    lab.root.rename(lab.root.with_name("old"))
    shrink(copy)
    assert copy.build(replace=True).outcomes == {FOLD: "failed"}
    assert tree(disk) == before


def test_a_copy_on_another_machine_takes_over_only_with_replace(lab, disk, monkeypatch):
    copy = copied(lab)
    shutil.rmtree(lab.root)
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    shrink(copy)
    assert "--replace" in copy.build().found("foreign_file")[0].remedy
    assert copy.build(replace=True).outcomes == {FOLD: "built"}
    assert len(list(disk.rglob("episode_*.pth"))) == 1
    assert copy.build(force=True).outcomes == {FOLD: "built"}


@pytest.mark.parametrize("how", ["renamed", "renamed by 1.1.0", "to another disk", "mounted"])
def test_a_home_that_moved_keeps_its_outputs(lab, disk, monkeypatch, how):
    if how == "renamed by 1.1.0":
        as_1_1_0_left(lab)
    if how == "mounted":
        monkeypatch.setattr(socket, "gethostname", lambda: "container")
    if how == "to another disk":
        moved = copied(lab)
        shutil.rmtree(lab.root)
    else:
        moved = Lab(lab.root.rename(lab.root.with_name("moved")))
        Lab.create(lab.root).home.records.mkdir()  # another home takes its place
    shutil.rmtree(moved.raw / "yor")
    assert moved.build(prune=True).outcomes == {FOLD: "removed"}
    assert tree(disk) == {}


@pytest.mark.parametrize("stages_beside_outputs", [False, True])
def test_a_copy_does_not_finish_the_originals_commit(lab, disk, monkeypatch, stages_beside_outputs):
    def die(source, target, real=os.replace):
        real(source, target)
        if "units" in Path(source).parts and "manifests" not in Path(target).parts:
            raise KeyboardInterrupt

    if stages_beside_outputs:
        for folder in (disk, *filter(Path.is_dir, disk.rglob("*"))):
            folder.chmod(0o2755)
    shrink(lab)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", die)
        lab.build()
    before, early, late = tree(disk), copied(lab, "early"), copied(lab, "late")
    assert journal.pending(early.home)
    early.build(), early.cli("gc")
    assert tree(disk) == before and not journal.pending(early.home)
    recordings.yor(lab, "fold/ep_3", 3)
    assert lab.build().outcomes == {FOLD: "built"}
    before = tree(disk)
    late.build()
    assert tree(disk) == before and not journal.pending(late.home)


def test_a_copied_export_leaves_the_originals_held_out_share(lab, tmp_path):
    def export(name):
        flags = ["--to", "lerobot_v3", "--validation-share", 0.5, "--out-dir", tmp_path / name]
        return lab.cli("export", lab.raw / "pick", *flags, home=False)

    write_episodes(lab.raw / "pick", range(3, 9))
    assert export("first").exit_code == 0
    before = tree(tmp_path / "first_validation")
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    done = export("second")
    assert done.exit_code == 0 and "Delete" not in done.output
    assert tree(tmp_path / "first_validation") == before
    assert tree(tmp_path / "second_validation").keys() == before.keys()


def test_a_copy_leaves_snapshots_that_it_reaches_by_a_link(lab, disk, tmp_path):
    (tmp_path / "archive").mkdir()
    lab.home.snapshots.symlink_to(tmp_path / "archive")
    lab.cli("snapshot", "create", "june")
    (tmp_path / "archive/.robo-assets-unfinished-1").mkdir()
    (tmp_path / "archive/.robo-assets-unfinished-1/half").touch()
    before, copy = tree(tmp_path / "archive"), copied(lab)
    assert "Delete it from there" in copy.cli("snapshot", "delete", "june").stderr
    assert copy.cli("gc").exit_code == 0
    assert tree(tmp_path / "archive") == before
