"""Depth, language, tensors and fields in lerobot's own reader: v3.0 in 0.6.1, and v2.1 in 0.3.3."""

import json
import shutil

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from interop.conftest import REAL, build
from interop.recordings import FORMAT
from interop.training import ACT, FEW_STEPS, losses, run
from robo_assets import RobotDataset
from robo_assets.formats.depth.format import Quantization
from robo_assets.formats.depth.values import millimetres_by_code
from robo_assets.samples.hdf5 import write_aloha

only_v3 = pytest.mark.skipif(FORMAT != "lerobot_v3", reason="0.3.3 knows no depth or language")
DEPTH = np.random.default_rng(0).integers(0, 2**16, (12, 48, 64)).astype(np.uint16)
TACTILE = np.arange(12 * 6, dtype="f4").reshape(12, 2, 3)
CALL = {"type": "function", "function": {"name": "say", "arguments": {"text": "Done."}}}


def exported(home, settings=""):
    (home / "robo_assets.toml").write_text(f'[sets.s]\nexport = ["{FORMAT}"]\n{settings}')
    build(home, FORMAT)
    return LeRobotDataset("local/s", home / "out" / FORMAT / "s", video_backend="pyav")


@pytest.fixture
def arrays(tmp_path):
    with h5py.File(write_aloha(tmp_path / "raw/hdf5/fold/0.hdf5", cameras=["top"]), "a") as file:
        file["observations/depth/top"], file["tactile"] = DEPTH, TACTILE
        file["observations/depth/side"] = DEPTH.astype("f4") / 1000
        file["image_ns"], file["closed"] = 2**60 + np.arange(12), TACTILE > 20
        file["phase"], file["intrinsics"] = np.array([b"reach"] * 12), np.eye(3)
    return tmp_path


@pytest.fixture
def real(tmp_path):
    if not REAL.is_dir():
        pytest.skip("needs the real recordings in ../shared")
    source = REAL / "depth/lerobot_depth_language"
    return shutil.copytree(source, tmp_path / "raw/lerobot/depth", copy_function=shutil.copyfile)


def test_depth_and_further_arrays_read_as_they_were_recorded(arrays):
    sample = exported(arrays, 'task = "fold"')[5]
    assert np.array_equal(sample["observation.images.top_depth"][0], DEPTH[5])
    assert np.array_equal(sample["observation.images.side_depth"][0], DEPTH[5].astype("f4") / 1000)
    assert np.array_equal(sample["extra.tactile"], TACTILE[5])
    assert np.array_equal(sample["extra.closed"], TACTILE[5] > 20)
    assert (sample["extra.image_ns"].item(), sample["extra.phase"]) == (2**60 + 5, "reach")


def test_act_trains_beside_further_arrays(arrays):
    root = exported(arrays, 'task = "fold"\nignore = ["*_depth"]').root
    flags = ["--dataset.repo_id=local/s", f"--dataset.root={root}", "--save_checkpoint=false"]
    log = run("lerobot-train", *flags, *FEW_STEPS, *ACT, f"--output_dir={arrays}/run")
    assert len(losses(log)) == 4


@only_v3
def test_act_trains_in_place_beside_depth(arrays):
    exported(arrays, 'task = "fold"')
    flags = ["--index", arrays / "out/sets/s", "--save_checkpoint=false"]
    log = run("robo-assets-train", *map(str, flags), *FEW_STEPS, *ACT, f"--output_dir={arrays}/run")
    assert len(losses(log)) == 4 and "does not get the depth map" in log


@only_v3
def test_every_depth_code_means_what_it_does_to_lerobot():
    from lerobot.datasets.depth_utils import dequantize_depth

    theirs = dequantize_depth(torch.arange(4096).reshape(64, 64))
    assert np.array_equal(theirs.ravel(), millimetres_by_code(Quantization()))


@only_v3
@pytest.mark.parametrize("first", [0, 3])
def test_real_depth_and_language_are_the_same_also_after_a_trim(real, tmp_path, first):
    from lerobot.datasets.language_render import active_at

    table = pq.read_table(path := real / "data/chunk-000/file-000.parquet")
    event = {"role": "assistant", "content": None, "style": None, "camera": None}
    events = [[event | {"tool_calls": [json.dumps(CALL)]}] * (row == 4) for row in range(12)]
    place = table.column_names.index("language_events")
    pq.write_table(table.set_column(place, "language_events", pa.array(events)), path)
    edit = f"episode_id,keep_from,keep_to,task,labels\nlerobot/depth#0,{first},,,\n"
    (tmp_path / "edits.csv").write_text(edit)

    ours, source = exported(tmp_path), LeRobotDataset("local/a", real, video_backend="pyav")
    in_place = RobotDataset.open(tmp_path / "out/sets/s", chunk_size=1, episode_ends=True)
    assert len(ours) == len(source) - first
    key = "observation.images.top_depth"
    for index in range(len(ours)):
        mine, theirs = ours[index], source[index + first]
        assert torch.equal(mine[key], theirs[key]) and torch.equal(
            in_place[index][key], theirs[key]
        )
        assert mine["language_events"] == theirs["language_events"]
        subtasks = [
            active_at(
                one["timestamp"].item(), persistent=one["language_persistent"], style="subtask"
            )
            for one in (mine, theirs)
        ]
        assert subtasks[0]["content"] == subtasks[1]["content"]
    assert ours[4 - first]["language_events"][0]["tool_calls"] == [CALL]
