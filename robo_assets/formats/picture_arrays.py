"""Arrays of pictures that are floats, RGBA or channels first. Each must allow only one reading."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath

UNUSABLE_REMEDY = "Write the file again, or leave it out with `ignore` or a set's `cameras`."
MAX_PIXELS = 8192 * 8192

_CHANNELS = (3, 4)


class PictureForm(NamedTuple):
    channels_first: bool = False
    white: int = 255  # the value of a full channel, which floats may have at 1


def may_be_pictures(dtype: np.dtype[Any], shape: Sequence[int]) -> bool:
    """Whether the type and the shape of one row are those of a colour picture in any form."""
    return (
        len(shape) == 3
        and (dtype == np.uint8 or dtype.kind == "f")
        and (shape[0] in _CHANNELS or shape[2] in _CHANNELS)
        and min(shape) > 0
        and math.prod(sorted(shape)[1:]) <= MAX_PIXELS
    )


def picture_form(
    path: AnyPath,
    place: str,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    blocks: Iterable[NDArray[Any]],
) -> PictureForm:
    """Of the array at `place`, whose `shape` starts with its rows. `blocks` are read if need be.

    Raises BadInput if its shape or its values leave a doubt.
    """

    def refusal(doubt: str) -> BadInput:
        cause = f"{place} holds {dtype} of shape {shape}, and {doubt}."
        return BadInput("camera_unusable", path, cause, UNUSABLE_REMEDY)

    channels_first = shape[1] in _CHANNELS
    if channels_first and shape[3] in _CHANNELS:
        raise refusal("its colours could be on the second axis or on the last")
    has_alpha = shape[1 if channels_first else 3] == 4
    is_float = dtype.kind == "f"
    if not (has_alpha or is_float):
        return PictureForm(channels_first)

    brightest, faintest_alpha, are_whole = 0.0, math.inf, True
    for block in blocks:
        if not (block.min() >= 0 and block.max() <= 255):  # NaN fails both
            raise refusal("some values are not from 0 to 255, as after normalising")
        brightest = max(brightest, float(block.max()))
        if is_float and are_whole:
            are_whole = np.array_equal(block, np.rint(block))
        if has_alpha:
            alpha = block[:, 3] if channels_first else block[..., 3]
            faintest_alpha = min(faintest_alpha, float(alpha.min()))
    if is_float and are_whole and brightest == 1 and not has_alpha:
        raise refusal("its values are only 0 and 1, which may be nearly black or black and white")
    white = 1 if is_float and brightest <= 1 else 255
    if white == 255 and not are_whole:
        raise refusal("its values are neither from 0 to 1 nor whole numbers up to 255")
    if faintest_alpha < white:
        raise refusal("its fourth channel is not an opaque alpha, so it may hold other data")
    return PictureForm(channels_first, white)


def as_rgb(stored: NDArray[Any], form: PictureForm, *, bgr: bool = False) -> NDArray[Any]:
    """One stored picture as (H, W, 3) bytes. It may be a view."""
    pixels = np.moveaxis(stored, 0, -1) if form.channels_first else stored
    if pixels.shape[2] > 3:
        pixels = pixels[..., :3]
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels.astype(np.float32) * (255 / form.white)).astype(np.uint8)
    return pixels[..., ::-1] if bgr else pixels
