"""Fits a frame to a policy's size. The loader and the frame cache both do it here."""

from typing import Any

import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from robo_assets.formats.depth.values import DepthMap, resized
from robo_assets.formats.video.colours import RgbConverter


def placement(own_size: tuple[int, int], size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Top, left, height and width of a picture between centred black bars."""
    scale = min(size[0] / own_size[0], size[1] / own_size[1])
    rows, columns = (max(1, round(side * scale)) for side in own_size)
    return (size[0] - rows) // 2, (size[1] - columns) // 2, rows, columns


def letterbox(picture: NDArray[Any], frame: VideoFrame, converter: RgbConverter) -> None:
    """Fills `picture`, (3, H, W), with the frame between centred black bars."""
    _, height, width = picture.shape
    top, left, rows, columns = placement((frame.height, frame.width), (height, width))
    if (rows, columns) != (height, width):
        picture.fill(0)
    inner = picture[:, top : top + rows, left : left + columns]
    for plane, channel in zip(converter.planes(frame, rows, columns), inner, strict=True):
        copy_pixels(channel, plane)


def letterboxed_depth(depth: DepthMap, size: tuple[int, int]) -> DepthMap:
    """Between centred bars of 0, which is no reading."""
    if depth.shape == size:
        return depth
    top, left, rows, columns = placement((depth.shape[0], depth.shape[1]), size)
    fitted = np.zeros(size, depth.dtype)
    fitted[top : top + rows, left : left + columns] = resized(depth, (rows, columns))
    return fitted


def copy_pixels(target: NDArray[Any], pixels: NDArray[np.uint8]) -> None:
    """Into uint8, or into float32 from 0 to 1."""
    if target.dtype == np.uint8:
        np.copyto(target, pixels)
    else:
        np.divide(pixels, np.float32(255), out=target)
