"""Writes sample footage as a video file."""

import os
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.video.encoding import open_encoder

_ENCODERS = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1", "vp9": "libvpx-vp9"}


def write_video(
    path: Path,
    frames: Iterable[NDArray[np.uint8]],
    *,
    fps: float | Fraction = 30,
    codec: str = "h264",
    gop: int | None = None,
    b_frames: int = 0,
    pixel_format: str = "yuv420p",
    options: Mapping[str, str] | None = None,
) -> None:
    """Encodes (H, W, 3) RGB frames as they come, and makes the folder.

    `codec` is h264, hevc, av1, vp9 or the name of an FFmpeg encoder, and `options` go to it.
    `gop` is the distance between keyframes. yuv420p needs even sides.
    """
    remaining = iter(frames)
    first = next(remaining)
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder otherwise prints a banner
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(
            _ENCODERS.get(codec, codec),
            rate=Fraction(fps).limit_denominator(1001),
            options={**_quick_options(codec, b_frames), **(options or {})},
        )
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pixel_format
        stream.codec_context.thread_count = 1  # the same bytes on every machine
        stream.codec_context.max_b_frames = b_frames
        if gop:
            stream.codec_context.gop_size = gop
        open_encoder(stream)
        for number, rgb in enumerate(chain([first], remaining)):
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _quick_options(codec: str, b_frames: int) -> dict[str, str]:
    """Fast, and with keyframes and B-frames exactly where they were asked for."""
    return {
        "h264": {"preset": "veryfast", "crf": "23", "x264-params": "scenecut=0:b-adapt=0"},
        "hevc": {"preset": "ultrafast", "x265-params": f"log-level=none:bframes={b_frames}"},
        "av1": {"preset": "10", "crf": "30", "svtav1-params": "lp=1"},
        "vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"},
    }.get(codec, {})
