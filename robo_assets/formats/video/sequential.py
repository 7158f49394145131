"""Decoding chosen frames of a video in one pass from its start."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from numpy.typing import ArrayLike, NDArray

from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.formats.video.opening import damaged, decoding, open_video, packets_to_decode
from robo_assets.formats.video.probing import VideoInfo


def read_frames(
    path: AnyPath,
    video: VideoInfo,
    positions: ArrayLike,
    findings: list[Finding],
    *,
    upright: bool = True,
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each distinct position, ascending, with its frame as (H, W, 3) RGB: upright, or as stored.

    Raises BadInput rather than give a damaged frame, or another frame in place of a lost one.
    """
    wanted = np.unique(np.asarray(positions, np.int64))
    if not len(wanted):
        return
    if wanted[0] < 0 or wanted[-1] >= video.num_frames:
        raise IndexError(f"{path} has frames 0 to {video.num_frames - 1}, not all of {wanted}")
    converter, needed = RgbConverter(), set(wanted.tolist())
    size, resized = (video.width, video.height), False
    container, stream = open_video(path)
    with container, decoding(path):
        packets, strict = packets_to_decode(container, stream, video.first_keyframe)
        if video.timed:
            # A lenient decoder passes over a lost frame, which only its absence then shows.
            checked = wanted if strict else np.arange(wanted[-1] + 1)
            frames = _by_timestamp(path, packets, stream.codec_context, video, checked)
        else:
            frames = _by_counting(path, packets, video)
        for position, frame in frames:
            if position not in needed:
                continue
            if not resized and (resized := (frame.width, frame.height) != size):
                cause = (
                    f"The picture changes from {size[0]} x {size[1]} to {frame.width} x "
                    f"{frame.height} by frame {position:,}. Each frame is used at its own size."
                )
                finding = warning("video_size_changes", path, cause, "Check the camera.")
                findings.append(finding.at_frame(position))
            pixels = converter.picture(frame)
            yield position, video.upright(pixels) if upright else pixels


def _by_timestamp(
    path: AnyPath,
    packets: "Iterator[av.Packet[Any]]",
    decoder: VideoCodecContext,
    video: VideoInfo,
    wanted: NDArray[np.int64],
) -> Iterator[tuple[int, VideoFrame]]:
    """A frame is known by its timestamp, so one that is lost cannot shift the others."""
    stamps: list[int] = video.pts[wanted].tolist()
    needed, yielded = set(stamps), 0
    can_skip = video.codec == "h264"  # HEVC's "non-reference" frames may serve higher layers
    latest = None
    for packet in packets:
        if can_skip:
            decoder.skip_frame = "DEFAULT" if packet.pts in needed else "NONREF"
        for frame in packet.decode():
            position = int(wanted[yielded])
            if frame.is_corrupt:
                raise damaged(
                    path, f"The picture breaks up at or before frame {position:,}.", position
                )
            if frame.pts is None or (latest is not None and frame.pts <= latest):
                raise damaged(
                    path, f"Its frames come out of order near frame {position:,}.", position
                )
            if (latest := frame.pts) > stamps[yielded]:
                raise damaged(path, f"Frame {position:,} cannot be decoded.", position)
            if latest == stamps[yielded]:
                yield position, frame
                if (yielded := yielded + 1) == len(stamps):
                    return
    raise damaged(path, f"Frame {wanted[yielded]:,} cannot be decoded.", wanted[yielded])


def _by_counting(
    path: AnyPath, packets: "Iterator[av.Packet[Any]]", video: VideoInfo
) -> Iterator[tuple[int, VideoFrame]]:
    """Decodes to the end, as only the total shows that no frame was lost on the way."""
    count = 0
    for packet in packets:
        for frame in packet.decode():
            if frame.is_corrupt:
                raise damaged(path, f"The picture breaks up at frame {count:,}.", count)
            yield count, frame
            count += 1
    if count != video.num_frames:
        raise damaged(path, f"Its {video.num_frames:,} packets decode to {count:,} frames.")
