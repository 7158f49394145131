import json
import os
import shutil
import sys
import time

import pytest
from torch.utils.data import DataLoader

from robo_assets import SO100Dataset
from robo_assets.core.errors import BadInput
from robo_assets.loaders import SampleError, raw_files, train
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.loaders.sets import (
    all_shown,
    build,
    edit_column,
    every_frame,
    script_index,
    shown,
    write,
)

ONE = SampleDataset(lengths=(6, 5))


@pytest.fixture
def built(lab):
    return write(lab, ONE), build(lab)


def flip_last_byte(path):
    """Keeps the size and the modification time."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("file", [ONE.data_file(1), ONE.video_file(1, "image2")])
@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes() + b"x"), "changed since it was indexed"),
        (flip_last_byte, "in content, though not in size"),
        (lambda path: path.unlink(), "does not exist"),
    ],
)
def test_changed_file_is_noticed_even_while_it_is_open(built, file, harm, cause):
    raw, folder = built
    dataset = every_frame(folder)
    assert shown(dataset[8]) == 8
    harm(raw / file)
    with pytest.raises(SampleError, match=f"sample 8, frame 2 of .*#1. .*{file}: .*{cause}"):
        dataset[8]
    assert shown(dataset[2]) == 2


def test_folder_of_older_files_put_in_the_place_of_the_indexed_one_is_noticed(built, tmp_path):
    raw, folder = built
    video = raw / ONE.video_file(0, "image")
    other = shutil.copytree(video.parent, tmp_path / "other")
    flip_last_byte(other / video.name)
    time.sleep(0.02)  # a tick of the file system's clock
    (folder / "index.json").touch()
    video.parent.rename(tmp_path / "indexed")
    other.rename(video.parent)
    with pytest.raises(SampleError, match="in content, though not in size"):
        every_frame(folder)[0]


def test_touched_file_is_hashed_once_and_accepted(built, monkeypatch):
    raw, folder = built
    hashed, real = [], raw_files.hash_file
    monkeypatch.setattr(raw_files, "hash_file", lambda path: hashed.append(path) or real(path))
    (raw / ONE.video_file(0, "image")).touch()
    assert all_shown(every_frame(folder, check_files="size")) == list(range(11))
    assert hashed == []
    assert all_shown(every_frame(folder)) == list(range(11))
    assert hashed == [str(raw / ONE.video_file(0, "image"))]


def test_error_in_a_worker_keeps_its_type_and_message(built):
    raw, folder = built
    (raw / ONE.video_file(0, "image")).unlink()
    with pytest.raises(SampleError, match=r"episode_000000\.mp4: It does not exist"):
        next(iter(DataLoader(every_frame(folder), num_workers=1)))


def test_resample_warns_and_says_which_sample_it_gave(built):
    raw, folder = built
    (raw / ONE.video_file(1, "image")).unlink()
    dataset = every_frame(folder, on_error="resample")
    with pytest.warns(UserWarning, match=r"episode_000001\.mp4.* takes its place"):
        sample = dataset[8]
    assert shown(sample) == sample["index"] < 6
    (raw / ONE.video_file(0, "image")).unlink()
    with pytest.warns(UserWarning), pytest.raises(SampleError):
        dataset[8]


def test_unchecked_episode_raises_where_the_script_clamped_or_swapped(tmp_path):
    raw = ONE.write(tmp_path / "set")
    edit_column(raw / ONE.data_file(0), "timestamp", lambda stamps: [*stamps[:-1], 6 / 30])
    dataset = SO100Dataset(tmp_path, script_index(tmp_path, (6, 9)), episode_ends=True)
    with pytest.raises(SampleError, match=r"frame 5 of set#0.* no frame at 0\.2000 s"):
        dataset[5]
    with pytest.raises(SampleError, match="It has 5 rows, but 9 are needed"):
        dataset[6]


def test_nan_in_an_unchecked_episode_is_refused(tmp_path):
    raw = ONE.write(tmp_path / "set")
    edit_column(raw / ONE.data_file(0), "action", lambda rows: [[float("nan")] * 6, *rows[1:]])
    with pytest.raises(SampleError, match="NaN"):
        SO100Dataset(tmp_path, script_index(tmp_path, ONE.lengths), chunk_size=2)[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tasks": [', "ends in the middle"),
        ('{"tasks": [], "episodes": []}', "missing required field `summary`"),
        ("[]", "not a training set's index"),
        ('{"format_version": 99}', "Upgrade robo-assets"),
    ],
)
def test_bad_index_is_named(tmp_path, text, message):
    (tmp_path / "index.json").write_text(text)
    with pytest.raises(BadInput, match=f"index.json: .*{message}"):
        SO100Dataset(tmp_path, tmp_path / "index.json")


@pytest.mark.parametrize("action", [{"mean": [0]}, {"mean": [0], "std": [float("nan")]}, None])
def test_bad_or_absent_statistics_are_not_taken_for_none(tmp_path, action):
    if action:
        (tmp_path / "stats.json").write_text(json.dumps({"action": action}))
    with pytest.raises(BadInput, match=r"stats\.json: "):
        SO100Dataset(tmp_path, script_index(tmp_path, (60,)), tmp_path / "stats.json")


def test_unknown_data_root_is_named(tmp_path):
    index = script_index(tmp_path, (6,))
    with pytest.raises(BadInput, match="gone: There is no such folder"):
        SO100Dataset(tmp_path / "gone", index)
    with pytest.raises(BadInput, match="does not say where its datasets are"):
        SO100Dataset.open(tmp_path)


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [("--steps=1", 1, "lerobot is not installed"), ("--size=224", 2, "such as 240x320")],
)
def test_launcher_says_what_is_wrong(monkeypatch, capsys, flag, status, message):
    monkeypatch.setitem(sys.modules, "lerobot", None)
    monkeypatch.setattr(sys, "argv", ["robo-assets-train", "--index=set", flag])
    with pytest.raises(SystemExit) as stopped:
        train.main()
    assert stopped.value.code == status
    assert message in capsys.readouterr().err
