"""Checks our outputs against a script's. Each function says what it found, or raises.

The functions import what they need, since they run `apart`.
"""

import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import BenchmarkError
from benchmarks.workspace import visible_files

CLIP_TOLERANCE = 1e-4


def same_tensors(ours: Path, theirs: Path) -> str:
    import torch

    for name in _same_names(ours, theirs):
        a, b = _load(ours / name), _load(theirs / name)
        if name.suffix == ".pt":
            a, b = a["frames"], b["frames"]
        if isinstance(b, torch.Tensor):
            _require(a.dtype == b.dtype and torch.equal(a, b), ours / name)
        else:
            _require(a == b, ours / name)
    return "every tensor is bit-identical, and the other files are equal"


def same_clip_frames(ours: Path, theirs: Path) -> str:
    """The script's clips start at random, so frames are paired by the numbers that they show."""
    names = _same_names(ours, theirs)
    expected = {number: frame for name in names for number, frame in _numbered(theirs / name)}
    compared = 0
    for name in names:
        for number, frame in _numbered(ours / name):
            if number in expected:
                _require(abs(frame - expected[number]).max() <= CLIP_TOLERANCE, ours / name)
                compared += 1
    _require(compared > 0, ours)
    return f"the same files, with {compared:,} frames within {CLIP_TOLERANCE:g} of the script's"


def same_selection(ours: Path, theirs: Path) -> str:
    """Names are left aside: the script looks up the wrong source demo."""
    import h5py
    import numpy as np

    keys = ("order", "t", "worker", "demo", "target")
    a, b = ([[row[k] for k in keys] for row in _load(f / "selection.json")] for f in (ours, theirs))
    _require(a == b, ours / "selection.json")
    for name in _same_names(ours / "gen", theirs / "gen"):
        with (
            h5py.File(ours / "gen" / name) as our_file,
            h5py.File(theirs / "gen" / name) as their_file,
        ):
            _require(list(our_file["data"]) == list(their_file["data"]), ours / "gen" / name)
            for key in (
                f"data/{d}/{part}" for d in their_file["data"] for part in ("actions", "states")
            ):
                _require(np.array_equal(our_file[key], their_file[key]), ours / "gen" / name)
    return "the same demos, in the same order and shards"


def _numbered(clip: Path) -> Iterator[tuple[int, Any]]:
    from robo_assets.samples.scene import read_number

    for frame in _load(clip)[0].permute(1, 2, 3, 0).numpy():
        yield read_number(((frame + 1) * 127.5).astype("uint8"), stretched_from=(3, 4)), frame


def _load(path: Path) -> Any:
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    if path.suffix == ".pkl":
        return pickle.loads(path.read_bytes())  # written by this run
    import torch

    return torch.load(path, weights_only=True, mmap=True)


def _same_names(ours: Path, theirs: Path) -> list[Path]:
    names = visible_files(theirs)
    _require(bool(names) and visible_files(ours) == names, ours)
    return names


def _require(equal: bool, path: Path) -> None:
    if not equal:
        raise BenchmarkError(f"{path} differs from the script's output.")
