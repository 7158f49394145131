"""What macOS and NFS are documented to do, simulated on Linux."""

import errno
import fcntl
import os

import numpy as np
import pytest

from robo_assets.formats.pt import tensors
from robo_assets.records import atomic_io, ownership
from robo_assets_tests import recordings
from robo_assets_tests.lab import tree

F_FULLFSYNC = 51


@pytest.fixture
def fold(lab):
    lab.configure(recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1)
    return lab


@pytest.mark.parametrize("supported", [True, False])
def test_a_commit_empties_the_drives_cache_where_it_can(fold, monkeypatch, supported):
    asked, real = [], fcntl.fcntl

    def mac_fcntl(descriptor, command, *rest):
        if command != F_FULLFSYNC:
            return real(descriptor, command, *rest)
        asked.append(os.readlink(f"/proc/self/fd/{descriptor}"))
        if not supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        return 0

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", mac_fcntl)
    assert fold.build().outcomes == {"yor_patch_dataset/fold": "built"}
    assert any("journal" in path for path in asked)


def test_no_single_write_passes_the_limit(tmp_path, monkeypatch):
    real = os.pwrite

    def mac_pwrite(descriptor, data, position):
        if len(data) > 1000:
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(descriptor, data, position)

    monkeypatch.setattr(tensors, "_LARGEST_WRITE_BYTES", 1000)
    monkeypatch.setattr(os, "pwrite", mac_pwrite)
    tensors.write_pt(tmp_path / "a.pt", np.arange(5000))
    assert np.array_equal(tensors.read_pt(tmp_path / "a.pt"), np.arange(5000))


def test_tasks_that_differ_in_case_never_share_a_folder(fold, monkeypatch):
    fold.build()
    monkeypatch.setattr(ownership, "ignores_case", lambda path: True)
    folder = fold.out / "yor_patch_dataset/fold"
    folder.with_name("Fold").symlink_to(folder)
    before = tree(folder)
    recordings.yor(fold, "Fold/ep_1", 2)
    assert fold.build(replace=True).found("case_clash")
    assert tree(folder) == before


def test_an_open_file_that_nfs_keeps_stops_no_clean_up(tmp_path, monkeypatch):
    real = os.unlink

    def nfs_unlink(path, **options):
        if ".nfs" in str(path):
            raise OSError(errno.EBUSY, "Device or resource busy")
        real(path, **options)

    for name in ("a", ".nfs0001", "z"):
        (tmp_path / name).touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", nfs_unlink)
        assert not atomic_io.remove_tree(tmp_path)
    assert os.listdir(tmp_path) == [".nfs0001"]


@pytest.mark.parametrize("name", [".nfs000000000123", ".DS_Store"])
def test_a_systems_own_file_is_no_stray(fold, name):
    fold.build()
    assert fold.cli("snapshot", "create", "a").exit_code == 0
    for folder in (fold.out, fold.home.snapshots / "a"):
        (folder / "yor_patch_dataset/fold/obses").chmod(0o755)
        (folder / "yor_patch_dataset/fold/obses" / name).touch()
    assert fold.cli("verify").exit_code == fold.cli("snapshot", "delete", "a").exit_code == 0
    assert fold.status() == {"yor_patch_dataset/fold": "fresh"}
