"""The cache of downloads fetches only what is read, once, and keeps to its size."""

import multiprocessing
import random
import shutil

import pytest

from robo_assets.core.errors import TransientError
from robo_assets.storage import local_path, open_file
from robo_assets.storage.downloads import BLOCK_BYTES, downloads_folder
from robo_assets.storage.regular_files import read_regular


def downloads(bucket):
    return [
        (one.target.rpartition("/")[2], one.range) for one in bucket.requests if one.is_download
    ]


def cached_bytes():
    return sum(path.stat().st_size for path in downloads_folder().iterdir())


def test_only_the_blocks_that_are_read_are_fetched_and_each_once(bucket):
    bucket.put("a", content := random.Random(0).randbytes(2 * BLOCK_BYTES + 5))
    with open_file(f"{bucket.path}/a") as file:
        file.seek(-3, 2)
        assert file.read() == content[-3:]
    assert downloads(bucket) == [("a", f"bytes={2 * BLOCK_BYTES}-{len(content) - 1}")]
    with local_path(f"{bucket.path}/a") as path, open(path, "rb") as file:
        assert file.read() == read_regular(f"{bucket.path}/a") == content
    assert len(downloads(bucket)) == 3


def test_the_file_used_longest_ago_goes_first_and_an_open_one_stays(bucket, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_DOWNLOADS_GB", "0.00045")
    for name in "abcdef":
        bucket.put(name, name.encode() * 100_000)
    with local_path(f"{bucket.path}/a") as path:
        for name in "bcdefea":
            assert read_regular(f"{bucket.path}/{name}") == name.encode() * 100_000
            assert cached_bytes() <= 450_000
        with open(path, "rb") as file:
            assert file.read(1) == b"a"
    read_regular(f"{bucket.path}/b")
    assert "".join(name for name, _ in downloads(bucket)) == "abcdefb"


def test_a_file_larger_than_the_cache_is_refused_at_once(bucket, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_DOWNLOADS_GB", "0.000001")
    bucket.put("a", bytes(2000))
    with pytest.raises(TransientError, match="Set ROBO_ASSETS_DOWNLOADS_GB to 1 or more"):
        read_regular(f"{bucket.path}/a")
    assert not downloads(bucket)


@pytest.mark.parametrize("cleaned", ["*.blocks", "?" * 32, "bytes"])
def test_a_cache_that_was_partly_cleaned_never_gives_zeros(bucket, cleaned):
    bucket.put("a", b"1234")
    read_regular(f"{bucket.path}/a")
    [path] = downloads_folder().glob(cleaned)
    path.unlink()
    assert read_regular(f"{bucket.path}/a") == b"1234"


def test_a_cache_that_is_deleted_under_a_library_is_no_fault_of_the_file(bucket):
    bucket.put("a", b"1234")
    with pytest.raises(TransientError, match="was emptied"), local_path(f"{bucket.path}/a"):
        shutil.rmtree(downloads_folder())
        open_file(f"{bucket.path}/a").close()  # leaves zeros at that path


def test_forked_processes_share_one_download(bucket):
    """As a DataLoader's workers are, after their parent has used the client."""
    bucket.put("a", b"1")
    bucket.put("b", b"2")
    read_regular(f"{bucket.path}/a")
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert pool.map_async(read_regular, [f"{bucket.path}/b"] * 3).get(30) == [b"2"] * 3
    assert [name for name, _ in downloads(bucket)] == ["a", "b"]
