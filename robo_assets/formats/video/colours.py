"""From a decoded frame to RGB. Nothing else converts colours, as PyAV's versions do it unalike."""

from collections.abc import Sequence
from typing import Any

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.reformatter import VideoReformatter
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.formats.video.format import BT601, BT709, VideoFormat

LIBRARY = f"PyAV {av.__version__} with FFmpeg {av.ffmpeg_version_info}"
# PyAV 17 brought a scaler that heeds a frame's tags, maps HDR, and takes every core.
HAS_NEW_SCALER = int(av.__version__.partition(".")[0]) >= 17

# Code points of ITU-T H.273. The old scaler numbers its matrices alike.
_READ_AS_BT601 = (2, 5, BT601)  # with untagged video, and PAL's
_USUAL_MATRICES = (0, BT709, *_READ_AS_BT601)  # 0 is none, for RGB
_HDR_CURVES = (16, 18)
_WIDE_PRIMARIES = (8, 9, 10, 11, 12, 22)
_FULL_RANGE = 2  # FFmpeg's own
_GBR_PLANES = (2, 0, 1)  # where FFmpeg keeps red, green and blue


class RgbConverter:
    """Keeps its tables from one frame to the next. For one thread."""

    def __init__(self) -> None:
        # A reformatter builds its tables again whenever its input changes.
        self._reformatters: LRUCache[tuple[Any, ...], VideoReformatter] = LRUCache(8)

    def picture(self, frame: VideoFrame) -> NDArray[np.uint8]:
        """(H, W, 3): the pixels that OpenCV's reader gives."""
        options: dict[str, Any] = {"interpolation": "BICUBIC"}
        if HAS_NEW_SCALER:
            hdr, wide = frame.color_trc in _HDR_CURVES, frame.color_primaries in _WIDE_PRIMARIES
            if hdr or wide:
                options["dst_color_trc"] = BT709 if hdr else frame.color_trc
                options["dst_color_primaries"] = BT709 if wide else frame.color_primaries
        # OpenCV asks for BGR, which FFmpeg rounds differently from RGB past 8 bits.
        if _is_deep(frame):
            return self._packed(frame, "bgr24", **options)[..., ::-1]
        return self._packed(frame, "rgb24", **options)

    def thumbnail(self, frame: VideoFrame, height: int, width: int) -> NDArray[np.uint8]:
        """(height, width, 3): the means of areas."""
        return self._packed(frame, "rgb24", height=height, width=width, interpolation="AREA")

    def planes(self, frame: VideoFrame, height: int, width: int) -> Sequence[NDArray[np.uint8]]:
        """Red, green and blue, each (height, width): the pixels that lerobot's reader gives."""
        # Other readers convert to packed RGB. Only for this input is planar RGB the same values.
        plain = frame.format.name == "yuv420p" and height % 2 == 0 and width % 16 == 0
        if (height, width) == (frame.height, frame.width) and not plain:
            return list(np.moveaxis(self._packed(frame, "rgb24"), 2, 0))
        planes = self._convert(frame, "gbrp", height=height, width=width).planes
        return [
            np.ndarray((height, width), np.uint8, memoryview(plane), strides=(plane.line_size, 1))
            for plane in (planes[number] for number in _GBR_PLANES)
        ]

    def _packed(self, frame: VideoFrame, layout: str, **options: Any) -> NDArray[np.uint8]:
        return self._convert(frame, layout, **options).to_ndarray().astype(np.uint8, copy=False)

    def _convert(self, frame: VideoFrame, layout: str, **options: Any) -> VideoFrame:
        key = (frame.format.name, frame.height, frame.width, frame.colorspace, frame.color_range)
        if key not in self._reformatters:
            self._reformatters[key] = VideoReformatter()
        options |= {"threads": 1} if HAS_NEW_SCALER else _tags_for_old_scaler(frame)
        return self._reformatters[key].reformat(frame, format=layout, **options)


def format_of(codec: str, frame: VideoFrame) -> VideoFormat:
    matrix = BT601 if frame.colorspace in _READ_AS_BT601 else int(frame.colorspace)
    return VideoFormat(codec, frame.format.name, matrix, _has_full_range(frame))


def _has_full_range(frame: VideoFrame) -> bool:
    return frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")


def depends_on_library(frame: VideoFrame, decoder: VideoCodecContext) -> bool:
    """Whether another `LIBRARY` may give other pixels. Old frames do not have all the tags."""
    return (
        _is_deep(frame)
        or frame.interlaced_frame
        or frame.height % 2 == 1
        or frame.colorspace not in _USUAL_MATRICES
        or _is_hdr_or_wide(decoder)
    )


def is_ordinary(decoder: VideoCodecContext) -> bool:
    """Whether any library gets the colours right: 8 bits, limited range, BT.601 or BT.709."""
    return (
        decoder.pix_fmt == "yuv420p"
        and decoder.color_range != _FULL_RANGE
        and decoder.colorspace in _USUAL_MATRICES
        and not _is_hdr_or_wide(decoder)
    )


def _is_hdr_or_wide(decoder: VideoCodecContext) -> bool:
    return decoder.color_trc in _HDR_CURVES or decoder.color_primaries in _WIDE_PRIMARIES


def _is_deep(frame: VideoFrame) -> bool:
    return frame.format.components[0].bits > 8


def _tags_for_old_scaler(frame: VideoFrame) -> dict[str, Any]:
    """It takes all for limited BT.601, unless it is told of a target that differs."""
    if frame.format.is_rgb:
        return {}
    return {
        "dst_colorspace": BT601 if frame.colorspace == BT709 else BT709,
        "src_color_range": "JPEG" if _has_full_range(frame) else None,
    }
