"""The values of depth maps. Each is (H, W), and 0 stands for no reading."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.depth.format import DepthFormat, DepthUnit, Quantization

DepthMap = NDArray[Any]

CODE_PIXEL_FORMAT = "gray12le"
_HIGHEST_CODE = 4095
_MILLIMETRES = {"mm": 1, "m": 1000}
_SHOWN_MILLIMETRES = 100, 10_000


@cache
def millimetres_by_code(quantization: Quantization) -> NDArray[Any]:
    """Rounded as lerobot's reader does it, unless that would join two codes or clip one."""
    near, far, shift = quantization.depth_min, quantization.depth_max, quantization.shift
    if quantization.use_log:
        near, far = math.log(near + shift), math.log(far + shift)
    # lerobot computes in float32, which decides how some codes round.
    codes = np.arange(_HIGHEST_CODE + 1, dtype=np.float32)
    metres = codes * np.float32((far - near) / _HIGHEST_CODE) + np.float32(near)
    if quantization.use_log:
        metres = np.exp(metres, dtype=np.float64).astype(np.float32) - np.float32(shift)
    exact = metres.clip(quantization.depth_min, quantization.depth_max) * np.float32(1000)
    whole = np.rint(exact)
    if (np.diff(whole) > 0).all() and whole[-1] <= np.iinfo(np.uint16).max:
        return np.asarray(whole, np.uint16)
    return np.asarray(exact)


def quantized_format(quantization: Quantization) -> DepthFormat:
    are_whole = millimetres_by_code(quantization).dtype == np.uint16
    return DepthFormat("uint16" if are_whole else "float32", "mm", quantization)


def codes_of(depth: DepthMap, quantization: Quantization) -> NDArray[np.uint16]:
    """The codes that `millimetres_by_code` made these values from."""
    return np.searchsorted(millimetres_by_code(quantization), depth).astype(np.uint16)


def converted(depth: DepthMap, unit: DepthUnit | None, wanted: DepthFormat) -> DepthMap:
    """In another type, and in another unit where both are known."""
    if unit and wanted.unit and unit != wanted.unit:
        depth = depth * np.float32(_MILLIMETRES[unit] / _MILLIMETRES[wanted.unit])
    return depth.astype(wanted.dtype, copy=False)


def resized(depth: DepthMap, size: tuple[int, int]) -> DepthMap:
    """Takes the nearest pixels. A mean across an edge would be a surface that is not there."""
    rows, columns = (
        (2 * np.arange(side) + 1) * own // (2 * side)
        for side, own in zip(size, depth.shape, strict=True)
    )
    return np.asarray(depth[np.ix_(rows, columns)])


def false_colours(depth: DepthMap, stored: DepthFormat) -> NDArray[np.uint8]:
    """For people: red is near, blue is far, and black has no reading.

    The scale is from 0.1 to 10 m where the unit is known, and else the picture's own range.
    """
    import cv2

    unit, has_reading = stored.unit, np.isfinite(depth) & (depth != 0)
    if stored.quantization:  # lerobot's video gives a hole the code of its nearest distance
        has_reading &= depth > millimetres_by_code(stored.quantization)[0]
    shares = np.zeros(depth.shape)
    readings = depth[has_reading].astype(np.float64)
    if unit:
        shown = np.log((readings * _MILLIMETRES[unit]).clip(*_SHOWN_MILLIMETRES))
        shares[has_reading] = np.interp(shown, np.log(_SHOWN_MILLIMETRES), [1, 0])
    elif len(readings):
        shares[has_reading] = np.interp(readings, [readings.min(), readings.max()], [1, 0])
    # The darkest ends of the colour map would look like no reading.
    colours = cv2.applyColorMap((24 + 208 * shares).astype(np.uint8), cv2.COLORMAP_TURBO)
    return np.ascontiguousarray(colours[..., ::-1] * has_reading[..., None], np.uint8)
