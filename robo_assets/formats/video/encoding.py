"""Encoding RGB pictures as an MP4 at a constant rate from time 0."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.core.findings import AnyPath
from robo_assets.formats.video.colours import HAS_NEW_SCALER, RgbConverter
from robo_assets.formats.video.format import BT601, BT709, VideoFormat, is_deep_grey

SMALLEST_SIDE = {"h264": 1, "hevc": 16, "av1": 16}  # below it, an encoder fails or crashes

_ENCODERS = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1"}
_OPTIONS = {
    "h264": {"preset": "superfast", "crf": "23", "bf": "0", "sc_threshold": "0"},
    "hevc": {
        "preset": "superfast",
        "crf": "23",
        "x265-params": "bframes=0:scenecut=0:open-gop=0:pools=none:frame-threads=1:log-level=none",
    },
    "av1": {"preset": "12", "crf": "30", "svtav1-params": "lp=1"},
}
_LIMITED_RANGE, _FULL_RANGE = 1, 2


class Encoding(Struct, frozen=True):
    format: VideoFormat = VideoFormat()  # or the nearest that its encoder can write
    crf: int | None = None  # None: 23, or lerobot's 30 for AV1
    keyframe_interval: int = 2  # lerobot's

    @property
    def is_of_depth(self) -> bool:
        """Its pictures are then (H, W) codes, which HEVC keeps exactly."""
        return is_deep_grey(self.format.pixel_format)


def exact_rate(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


def open_encoder(stream: av.VideoStream) -> None:
    """As root, SVT-AV1 makes its threads and its caller real-time, which starves the machine."""
    if stream.codec_context.name != _ENCODERS["av1"] or sys.platform != "linux":
        return  # the first frame opens it
    policy = os.sched_getscheduler(0), os.sched_getparam(0)
    # glibc keeps an earlier encoder's freed pages, and a new one touches others: 60 MB in all.
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
    stream.codec_context.open()
    for thread in map(int, os.listdir("/proc/self/task")):  # noqa: TID251
        with suppress(OSError):  # it has ended
            if os.sched_getscheduler(thread) == os.SCHED_FIFO:
                os.sched_setscheduler(thread, *policy)


def encode_video(
    path: AnyPath, pictures: Iterable[NDArray[Any] | av.VideoFrame], fps: float, encoding: Encoding
) -> None:
    """Takes (H, W, 3) pictures or decoded frames, of one size, as they come, on one thread."""
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder otherwise prints a banner
    wanted = encoding.format
    options = _OPTIONS[wanted.codec] | ({} if encoding.crf is None else {"crf": str(encoding.crf)})
    if encoding.is_of_depth:
        options["x265-params"] += ":lossless=1"
    matrix = BT709 if wanted.matrix == BT709 else BT601
    converter, to_rgb = VideoReformatter(), RgbConverter()
    wanted_range = "JPEG" if wanted.full_range else "MPEG"
    conversion: dict[str, Any] = {"threads": 1} if HAS_NEW_SCALER else {}
    if wanted.full_range or matrix != BT601:
        conversion["dst_colorspace"] = matrix
        conversion["dst_color_range"] = wanted_range
    from_jpeg: dict[str, Any] = conversion | {
        "src_color_range": "JPEG",
        "dst_color_range": wanted_range,
    }
    with av.open(f"file:{os.path.abspath(path)}", "w", format="mp4") as container:  # noqa: TID251
        stream = container.add_stream(_ENCODERS[wanted.codec], exact_rate(fps), options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.thread_count, encoder.gop_size = 1, encoding.keyframe_interval
        # Tagged, as players take untagged HD video for BT.709.
        encoder.colorspace = matrix
        encoder.color_range = _FULL_RANGE if wanted.full_range else _LIMITED_RANGE
        for number, picture in enumerate(pictures):
            if isinstance(picture, np.ndarray):
                size = picture.shape[:2]
            else:
                size = picture.height, picture.width
                # A JPEG has BT.601's matrix, so only its range must change.
                if not (picture.format.name.startswith("yuvj") and matrix == BT601):
                    picture = to_rgb.picture(picture)
            if not number:
                stream.height, stream.width = size
                stream.pix_fmt = (
                    wanted.pixel_format if encoding.is_of_depth else _pixel_format(stream, wanted)
                )
                open_encoder(stream)
            if not isinstance(picture, np.ndarray):
                frame = converter.reformat(picture, format=stream.pix_fmt, **from_jpeg)
                frame.pict_type = PictureType.NONE  # or each would be a keyframe, as it was
            elif encoding.is_of_depth:
                frame = _frame_of_codes(picture, wanted.pixel_format)
            else:
                rgb = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
                frame = converter.reformat(rgb, format=stream.pix_fmt, **conversion)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _frame_of_codes(codes: NDArray[Any], pixel_format: str) -> av.VideoFrame:
    frame = av.VideoFrame(codes.shape[1], codes.shape[0], pixel_format)
    plane = frame.planes[0]
    np.ndarray(codes.shape, "<u2", memoryview(plane), strides=(plane.line_size, 2))[:] = codes
    return frame


def _pixel_format(stream: av.VideoStream, wanted: VideoFormat) -> str:
    known = [one.name for one in stream.codec_context.codec.video_formats or ()]
    is_usable = wanted.pixel_format in known and wanted.pixel_format.startswith("yuv")
    name = wanted.pixel_format if is_usable else "yuv420p"
    is_odd = wanted.codec != "av1" and (stream.height % 2 or stream.width % 2)
    return name.replace("420", "444") if is_odd else name
