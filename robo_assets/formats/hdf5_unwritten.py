"""Finds the rows of an HDF5 dataset that were never written. They read as zeros, with no error.

HDF5 records which chunks exist, but not which rows of a chunk or of a contiguous dataset were
written. Those can only be told by their values: they are *blank*, which is the fill value all over.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.hdf5 import Node, is_encoded_stream

_BLOCK_BYTES = 64 << 20
_JUMP_OF_LARGEST_STEP = 3
_JUMP_OF_LARGEST_VALUE = 0.25


def first_unstored_row(dataset: Node, rows: int) -> int | None:
    """Among its first `rows`, one for which the file has no storage. Nothing is read."""
    if not dataset.size:
        return None
    if not dataset.chunks:
        return None if dataset.id.get_storage_size() else 0
    height, *sides = dataset.chunks
    across = math.prod(-(-n // side) for n, side in zip(dataset.shape[1:], sides, strict=True))
    stored: Counter[int] = Counter()
    if is_encoded_stream(dataset):  # the padding after a picture need not be written
        across = 1
    dataset.id.chunk_iter(lambda chunk: stored.update([chunk.chunk_offset[0]]))
    return next((row for row in range(0, rows, height) if stored[row] < across), None)


def first_blank_pose(dataset: Node, rows: int) -> int | None:
    """A blank row of positions that the robot would have to jump to, or from."""
    values = dataset[:rows].reshape(rows, -1) - dataset.fillvalue
    is_blank = ~values.any(axis=1)
    if not is_blank.any() or is_blank.all():
        return 0 if is_blank.all() and _is_preallocated(dataset) else None
    sizes, steps = np.abs(values).max(axis=1), np.abs(np.diff(values, axis=0)).max(axis=1)
    jump = _JUMP_OF_LARGEST_STEP * steps[~is_blank[1:] & ~is_blank[:-1]].max(initial=0)
    # A simulated robot may start at zero, so leaving it takes more to count than reaching it.
    jump_to = min(jump, _JUMP_OF_LARGEST_VALUE * sizes.max())
    for start, stop in _doubtful_runs(dataset, is_blank):
        if sizes[start - 1] > jump_to if start else 0 < jump < sizes[stop]:
            return start
    return None


def first_blank_picture(dataset: Node, rows: int) -> int | None:
    """A blank frame after one that is not. A camera may well start black."""
    if dataset.chunks and dataset.chunks[0] == 1 and not _is_preallocated(dataset):
        return None
    is_blank = np.zeros(rows, bool)
    # One value of each frame clears nearly all of them.
    may_be_blank = dataset[:rows, *(side // 2 for side in dataset.shape[1:])] == dataset.fillvalue
    count = max(1, _BLOCK_BYTES // math.prod(dataset.shape[1:]))
    for start in range(0, rows, count):
        block = slice(start, min(start + count, rows))
        if may_be_blank[block].any():
            is_blank[block] = (dataset[block] == dataset.fillvalue).all(
                axis=tuple(range(1, dataset.ndim))
            )
    if is_blank.all() and _is_preallocated(dataset):
        return 0
    return next((start for start, _ in _doubtful_runs(dataset, is_blank) if start), None)


def blank_tail(dataset: Node, rows: int) -> int | None:
    """Where the blank rows at its end start, if it has no others."""
    is_blank = (dataset[:rows].reshape(rows, -1) == dataset.fillvalue).all(axis=1)
    start = int(is_blank.argmax())
    return start if start and (start, rows) in _doubtful_runs(dataset, is_blank) else None


def _doubtful_runs(dataset: Node, is_blank: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """Runs of blank rows. One that fills a chunk was written, or that chunk would not exist."""
    edges = np.flatnonzero(np.diff(is_blank, prepend=False, append=False)).tolist()
    height = dataset.chunks[0] if dataset.chunks and not _is_preallocated(dataset) else 0
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        first_whole = -(-start // height) * height if height else stop
        if not (first_whole < stop and min(first_whole + height, len(dataset)) <= stop):
            yield start, stop


def _is_preallocated(dataset: Node) -> bool:
    return bool(dataset.id.get_create_plist().get_alloc_time() == h5py.h5d.ALLOC_TIME_EARLY)
