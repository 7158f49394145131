"""Arrays of pictures that are floats, RGBA or channels first. Each must allow only one reading."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.readers.hdf5 import Hdf5Pictures

UNUSABLE_REMEDY = "Write the file again, or leave it out with `ignore` or a set's `cameras`."

_CHANNELS = (3, 4)
_BLOCK_BYTES = 64 << 20


def may_hold_pictures(dataset: hdf5.Node) -> bool:
    """Whether its type and its shape are those of colour pictures in any form."""
    return bool(
        dataset.ndim == 4
        and dataset.size
        and (dataset.dtype == np.uint8 or dataset.dtype.kind == "f")
        and (dataset.shape[1] in _CHANNELS or dataset.shape[3] in _CHANNELS)
        and math.prod(sorted(dataset.shape[1:])[1:]) <= hdf5.MAX_PIXELS
    )


def picture_options(path: Path, dataset: hdf5.Node, place: str, rows: int) -> Hdf5Pictures:
    """How to read the first `rows` of an array that `may_hold_pictures`. It lies at `place`.

    Raises BadInput if its shape or its values leave a doubt.
    """

    def refusal(doubt: str) -> BadInput:
        cause = f"{place} holds {dataset.dtype} of shape {dataset.shape}, and {doubt}."
        return BadInput("camera_unusable", path, cause, UNUSABLE_REMEDY)

    channels_first = dataset.shape[1] in _CHANNELS
    if channels_first and dataset.shape[3] in _CHANNELS:
        raise refusal("its colours could be on the second axis or on the last")
    has_alpha = dataset.shape[1 if channels_first else 3] == 4
    is_float = dataset.dtype.kind == "f"
    if not (has_alpha or is_float):
        return Hdf5Pictures(place, channels_first=channels_first)

    brightest, faintest_alpha, are_whole = 0.0, math.inf, True
    for block in _written_blocks(dataset, rows):
        if not (block.min() >= 0 and block.max() <= 255):  # NaN fails both
            raise refusal("some values are not from 0 to 255, as after normalising")
        brightest = max(brightest, float(block.max()))
        if is_float and are_whole:
            are_whole = np.array_equal(block, np.rint(block))
        if has_alpha:
            alpha = block[:, 3] if channels_first else block[..., 3]
            faintest_alpha = min(faintest_alpha, float(alpha.min()))
    white = 1 if is_float and brightest <= 1 else 255
    if white == 255 and not are_whole:
        raise refusal("its values are neither from 0 to 1 nor whole numbers up to 255")
    if faintest_alpha < white:
        raise refusal("its fourth channel is not an opaque alpha, so it may hold other data")
    return Hdf5Pictures(place, channels_first=channels_first, white=white)


def _written_blocks(dataset: hdf5.Node, rows: int) -> Iterator[NDArray[Any]]:
    """They end at a row that was never written, for which the camera is refused later."""
    unstored = hdf5_unwritten.first_unstored_row(dataset, rows)
    stop = rows if unstored is None else unstored
    frame_bytes = math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
    frames = max(1, _BLOCK_BYTES // frame_bytes)
    for start in range(0, stop, frames):
        yield dataset[start : min(start + frames, stop)]
