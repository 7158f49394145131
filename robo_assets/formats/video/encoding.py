"""Encoding RGB pictures as an MP4 at a constant rate from time 0."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.core.findings import AnyPath
from robo_assets.formats.video.colours import HAS_NEW_SCALER

_ENCODERS = {"h264": "libx264", "av1": "libsvtav1"}
_BT601, _LIMITED_RANGE = 6, 1


class Encoding(Struct, frozen=True):
    codec: Literal["h264", "av1"] = "h264"
    crf: int | None = None  # None: 23 for H.264, and lerobot's 30 for AV1
    keyframe_interval: int = 2  # lerobot's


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
    for thread in map(int, os.listdir("/proc/self/task")):
        with suppress(OSError):  # it has ended
            if os.sched_getscheduler(thread) == os.SCHED_FIFO:
                os.sched_setscheduler(thread, *policy)


def encode_video(
    path: AnyPath, pictures: Iterable[NDArray[np.uint8]], fps: float, encoding: Encoding
) -> str:
    """Takes (H, W, 3) pictures of one size as they come, on one thread. Gives the pixel format."""
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder otherwise prints a banner
    options = (
        {"preset": "superfast", "crf": "23", "bf": "0", "sc_threshold": "0"}
        if encoding.codec == "h264"
        else {"preset": "12", "crf": "30", "svtav1-params": "lp=1"}
    )
    options |= {} if encoding.crf is None else {"crf": str(encoding.crf)}
    converter, threads = VideoReformatter(), {"threads": 1} if HAS_NEW_SCALER else {}
    with av.open(f"file:{os.path.abspath(path)}", "w", format="mp4") as container:
        stream = container.add_stream(_ENCODERS[encoding.codec], exact_rate(fps), options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.thread_count, encoder.gop_size = 1, encoding.keyframe_interval
        # Tagged, as players take untagged HD video for BT.709.
        encoder.colorspace, encoder.color_range = _BT601, _LIMITED_RANGE
        for number, picture in enumerate(pictures):
            if not number:
                stream.height, stream.width = picture.shape[:2]
                is_odd = encoding.codec == "h264" and (stream.height % 2 or stream.width % 2)
                stream.pix_fmt = "yuv444p" if is_odd else "yuv420p"
                open_encoder(stream)
            rgb = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame = converter.reformat(rgb, format=stream.pix_fmt, **threads)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        return str(stream.pix_fmt)
