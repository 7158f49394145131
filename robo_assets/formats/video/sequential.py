"""Decoding chosen frames of a video in one pass from its start."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import ArrayLike, NDArray

from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.formats.video.probing import (
    HAS_NEW_SCALER,
    ONE_THREAD,
    VideoInfo,
    damaged,
    decoding,
    open_video,
)

# Code points of ITU-T H.273.
_BT709 = 1
_HDR_CURVES = (16, 18)
_WIDE_PRIMARIES = (8, 9, 10, 11, 12, 22)
_FULL_RANGE = 2  # FFmpeg's own


def read_frames(
    path: AnyPath, video: VideoInfo, positions: ArrayLike, findings: list[Finding]
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each distinct position, ascending, with its frame as upright (H, W, 3) RGB.

    Raises BadInput rather than give a damaged frame, or another frame in place of a lost one.
    """
    wanted = np.unique(np.asarray(positions, np.int64))
    if not len(wanted):
        return
    if wanted[0] < 0 or wanted[-1] >= video.num_frames:
        raise IndexError(f"{path} has frames 0 to {video.num_frames - 1}, not all of {wanted}")
    converter = VideoReformatter()
    size, resized = (video.width, video.height), False
    container, stream = open_video(path)
    with container, decoding(path):
        select = _by_timestamp if video.timed else _by_counting
        for position, frame in select(path, container, stream, video, wanted):
            if not resized and (resized := (frame.width, frame.height) != size):
                cause = (
                    f"The picture changes from {size[0]} x {size[1]} to {frame.width} x "
                    f"{frame.height} by frame {position:,}. Each frame is used at its own size."
                )
                findings.append(warning("video_size_changes", path, cause, "Check the camera."))
            yield position, np.rot90(to_rgb(converter, frame), video.rotation // 90)


def to_rgb(converter: VideoReformatter, frame: VideoFrame) -> NDArray[np.uint8]:
    """The pixels that OpenCV's reader gives."""
    options: dict[str, Any] = {"interpolation": "BICUBIC"} | ONE_THREAD
    if HAS_NEW_SCALER:
        hdr, wide = frame.color_trc in _HDR_CURVES, frame.color_primaries in _WIDE_PRIMARIES
        if hdr or wide:
            options["dst_color_trc"] = _BT709 if hdr else frame.color_trc
            options["dst_color_primaries"] = _BT709 if wide else frame.color_primaries
    else:  # the old one heeds the frame's matrix only if the target's differs
        options["dst_colorspace"] = "ITU601" if frame.colorspace == _BT709 else None
        options["src_color_range"] = "JPEG" if frame.color_range == _FULL_RANGE else None
    # OpenCV asks for BGR, which FFmpeg rounds differently from RGB past 8 bits.
    deep = frame.format.components[0].bits > 8
    converted = converter.reformat(frame, format="bgr24" if deep else "rgb24", **options)
    pixels = converted.to_ndarray().astype(np.uint8, copy=False)
    return pixels[..., ::-1] if deep else pixels


def _by_timestamp(
    path: AnyPath,
    container: InputContainer,
    stream: VideoStream,
    video: VideoInfo,
    wanted: NDArray[np.int64],
) -> Iterator[tuple[int, VideoFrame]]:
    """A frame is known by its timestamp, so one that is lost cannot shift the others."""
    stamps: list[int] = video.pts[wanted].tolist()
    needed, yielded = set(stamps), 0
    decoder = stream.codec_context
    can_skip = video.codec == "h264"  # HEVC's "non-reference" frames may serve higher layers
    latest = None
    for packet in container.demux(stream):
        if packet.is_corrupt:
            continue
        if can_skip:
            decoder.skip_frame = "DEFAULT" if packet.pts in needed else "NONREF"
        for frame in packet.decode():
            position = int(wanted[yielded])
            if frame.is_corrupt:
                raise damaged(path, f"The picture breaks up at or before frame {position:,}.")
            if frame.pts is None or (latest is not None and frame.pts <= latest):
                raise damaged(path, f"Its frames come out of order near frame {position:,}.")
            if (latest := frame.pts) > stamps[yielded]:
                raise damaged(path, f"Frame {position:,} cannot be decoded.")
            if latest == stamps[yielded]:
                yield position, frame
                if (yielded := yielded + 1) == len(stamps):
                    return
    raise damaged(path, f"Frame {wanted[yielded]:,} cannot be decoded.")


def _by_counting(
    path: AnyPath,
    container: InputContainer,
    stream: VideoStream,
    video: VideoInfo,
    wanted: NDArray[np.int64],
) -> Iterator[tuple[int, VideoFrame]]:
    """Decodes to the end, as only the total shows that no frame was lost on the way."""
    needed, count = set(wanted.tolist()), 0
    for packet in container.demux(stream):
        for frame in () if packet.is_corrupt else packet.decode():
            if frame.is_corrupt:
                raise damaged(path, f"The picture breaks up at frame {count:,}.")
            if count in needed:
                yield count, frame
            count += 1
    if count != video.num_frames:
        raise damaged(path, f"Its {video.num_frames:,} packets decode to {count:,} frames.")
