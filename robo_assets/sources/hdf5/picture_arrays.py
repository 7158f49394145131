"""How the arrays of pictures in an HDF5 file are to be read."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.formats.picture_arrays import may_be_pictures, picture_form
from robo_assets.readers.hdf5 import Hdf5Pictures

_BLOCK_BYTES = 64 << 20


def may_hold_pictures(dataset: hdf5.Node) -> bool:
    return bool(dataset.size) and may_be_pictures(dataset.dtype, dataset.shape[1:])


def picture_options(path: Path, dataset: hdf5.Node, place: str, rows: int) -> Hdf5Pictures:
    """How to read the first `rows` of an array that `may_hold_pictures`. It lies at `place`."""
    form = picture_form(path, place, dataset.dtype, dataset.shape, _written_blocks(dataset, rows))
    return Hdf5Pictures(place, channels_first=form.channels_first, white=form.white)


def _written_blocks(dataset: hdf5.Node, rows: int) -> Iterator[NDArray[Any]]:
    """They end at a row that was never written, for which the camera is refused later."""
    unstored = hdf5_unwritten.first_unstored_row(dataset, rows)
    stop = rows if unstored is None else unstored
    frame_bytes = math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
    frames = max(1, _BLOCK_BYTES // frame_bytes)
    for start in range(0, stop, frames):
        yield dataset[start : min(start + frames, stop)]
