"""Finding out which frames a video really holds.

A frame's position counts the frames that a player shows, from 0. It comes from the file's
packets, never from the count in its header or from a frame rate. A player starts at the first
frame that can be decoded, and so do positions.
"""

from array import array
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.formats.video.colours import depends_on_library, format_of
from robo_assets.formats.video.format import VideoFormat
from robo_assets.formats.video.keyframes import is_keyframe
from robo_assets.formats.video.opening import (
    COPY_AGAIN,
    MAX_REORDER,
    damaged,
    decoding,
    missing_bytes,
    open_video,
    packets_to_decode,
    unplayable,
)
from robo_assets.formats.video.orientation import orientation

MAX_FRAMES = 20_000_000
_ORDER_SAMPLE = 60  # frames decoded to see whether doubtful timestamps follow the pictures
_NO_STAMP = -(1 << 63)


@dataclass(frozen=True)
class VideoInfo:
    pts: NDArray[np.int64]  # (frames,), ascending, in `time_base`; it need not start at 0
    time_base: Fraction
    keyframes: NDArray[np.int64]  # positions; a trimmed file may need one before position 0
    # False where the file's timestamps are absent, repeated or not in the pictures' order. A
    # frame can then be found only by counting from the start, never by seeking.
    timed: bool
    width: int  # as stored, before rotation
    height: int
    rotation: int  # 0, 90, 180 or 270 degrees counterclockwise, to be applied for display
    mirrored: bool  # for display, left and right change places after the rotation
    format: VideoFormat
    depends_on_library: bool  # another PyAV may give other colours
    first_keyframe: int  # how many packets precede it
    passed_over: int  # frames before position 0 that need others from before the file's start
    findings: tuple[Finding, ...]

    @property
    def codec(self) -> str:
        return self.format.codec

    @property
    def num_frames(self) -> int:
        return len(self.pts)

    @property
    def seconds(self) -> NDArray[np.float64]:
        """Each frame's time on the file's own clock."""
        return self.pts.astype(np.float64) * self.time_base.numerator / self.time_base.denominator

    @property
    def fps(self) -> float | None:
        """The mean rate; None for a single frame."""
        span = int(self.pts[-1] - self.pts[0]) * self.time_base
        return float((self.num_frames - 1) / span) if span else None

    def upright(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A stored picture, (H, W, 3), as a player shows it."""
        turned = np.rot90(pixels, self.rotation // 90)
        return turned[:, ::-1] if self.mirrored else turned


def probe(path: AnyPath) -> VideoInfo:
    """Reads every packet and decodes the first frame. Raises BadInput if there is no frame."""
    container, stream = open_video(path)
    with container:
        packets = _scan(path, container, stream)
        declared, is_mp4 = stream.frames, container.format.name.startswith("mov")
        time_base = stream.time_base or Fraction(1)
        rate = stream.guessed_rate or Fraction(25)
        codec = stream.codec_context.codec.canonical_name
        may_reorder = stream.codec_context.has_b_frames
    if not packets.pts:
        raise unplayable(path, "no frames")

    start = _read_start(path, packets, may_reorder, sniff=may_reorder or not is_mp4)
    stamps = np.delete(np.array(packets.pts, np.int64), start.passed_over)
    pts = np.unique(stamps)
    stamped = bool(pts[0] != _NO_STAMP) and len(pts) == len(stamps)
    cut = packets.broken_off or (is_mp4 and missing_bytes(path) > 0)
    if not stamped:
        pts, time_base = np.arange(len(stamps), dtype=np.int64), 1 / rate
    elif may_reorder and len(pts) > 1 and (cut or not is_mp4):
        pts = _before_hole(pts, packets, cut)
    keys = np.array(packets.keyframes, np.int64)
    if stamped:
        keys = np.searchsorted(pts, np.array(packets.pts, np.int64)[keys])
    else:
        keys -= np.searchsorted(start.passed_over, keys)

    findings = [_late_start(path, len(start.passed_over))] if start.passed_over else []
    if cut or len(pts) < len(stamps):
        cause = f"The file is cut off; it holds {counted(len(pts), 'whole frame')}."
        findings.append(warning("video_cut_off", path, cause, COPY_AGAIN))
    elif declared and declared != len(packets.pts):
        cause = f"Its header counts {declared:,} frames, but it shows {len(pts):,}, as if trimmed."
        findings.append(info("video_header_count", path, cause))
    if not is_mp4:
        findings += _time_gaps(path, pts)
    rotation, mirrored = orientation(start.frame)
    return VideoInfo(
        pts=pts,
        time_base=time_base,
        keyframes=np.unique(keys[keys < len(pts)]),
        timed=stamped and start.in_order,
        width=start.frame.width,
        height=start.frame.height,
        rotation=rotation,
        mirrored=mirrored,
        format=format_of(codec, start.frame),
        depends_on_library=start.depends_on_library,
        first_keyframe=packets.first_keyframe or 0,
        passed_over=len(start.passed_over),
        findings=tuple(findings),
    )


@dataclass
class _Packets:
    """Those that will be shown, in the file's order."""

    pts: "array[int]" = field(default_factory=lambda: array("q"))
    keyframes: "array[int]" = field(default_factory=lambda: array("q"))  # indices into `pts`
    last_dts: deque[int] = field(default_factory=lambda: deque(maxlen=16))
    first_keyframe: int | None = None  # among all packets, hidden ones too
    before_keyframe: int = 0  # how many of `pts` precede it
    broken_off: bool = False


def _scan(path: AnyPath, container: InputContainer, stream: VideoStream) -> _Packets:
    packets, decoder = _Packets(), stream.codec_context
    with decoding(path):
        for number, packet in enumerate(container.demux(stream)):
            is_key = is_keyframe(decoder, packet)
            if is_key and packets.first_keyframe is None:
                packets.first_keyframe, packets.before_keyframe = number, len(packets.pts)
            if not packet.size or packet.is_discard:  # the end, or what an edit list hides
                continue
            if packets.broken_off:
                frame = len(packets.pts)
                raise damaged(path, f"Data is missing near frame {frame:,}.", frame)
            if packet.is_corrupt:
                packets.broken_off = True
                continue
            if is_key:
                packets.keyframes.append(len(packets.pts))
            packets.pts.append(_NO_STAMP if packet.pts is None else packet.pts)
            if packet.dts is not None:
                packets.last_dts.append(packet.dts)
            if len(packets.pts) > MAX_FRAMES:
                cause = f"It has more than {MAX_FRAMES:,} frames."
                raise BadInput("video_too_large", path, cause, "Split the video.")
    return packets


@dataclass(frozen=True)
class _Start:
    frame: VideoFrame  # the first that is shown
    passed_over: list[int]  # indices into the packets' `pts`
    in_order: bool  # the first frames come in the order of their timestamps
    depends_on_library: bool


def _read_start(path: AnyPath, packets: _Packets, may_reorder: bool, *, sniff: bool) -> _Start:
    """Unless its frames are reordered, an MP4's header tells a decoder all that it needs."""
    stamps, keyframe = np.array(packets.pts, np.int64), packets.before_keyframe
    if packets.first_keyframe and _lost_keyframe(path, packets.first_keyframe):
        raise damaged(path, "Its first keyframe cannot be decoded.")
    container, stream = open_video(path, sniff=sniff)
    with container, decoding(path):
        unread, strict = packets_to_decode(container, stream, packets.first_keyframe or 0)
        frames = _numbered_frames(path, unread, keyframe)
        first = next(frames, None)
        if first is None or (packets.first_keyframe is None and not first.key_frame):
            cause = "It has no keyframe from which a whole picture can be decoded."
            remedy = "Copy the video again. If it was cut from a longer one, cut it at a keyframe."
            raise BadInput("video_unreadable", path, cause, remedy)
        if may_reorder and np.all(stamps[1:] > stamps[:-1]):
            more = _ORDER_SAMPLE
        else:
            more = 0 if first.pts == 0 and stamps[0] == stamps.min() != _NO_STAMP else MAX_REORDER
        shown = [frame.pts or 0 for frame in chain([first], islice(frames, more))]
        varies = depends_on_library(first, stream.codec_context)
    if strict and keyframe in packets.keyframes[:1] and keyframe not in shown:
        raise damaged(path, "Its first keyframe cannot be decoded.")
    # Frames that are shown before the first one may follow it in the file.
    ended = len(shown) <= more
    end = min((at for at in shown if at > shown[0]), default=len(stamps) if ended else shown[0])
    passed_over = sorted(set(range(end)) - set(shown))
    return _Start(first, passed_over, bool(np.all(np.diff(stamps[shown]) > 0)), varies)


def _lost_keyframe(path: AnyPath, count: int) -> bool:
    """Whether the container lists a keyframe among the first packets, which hold none."""
    container, stream = open_video(path, sniff=False, parse=False)
    with container, decoding(path):
        listed = [packet.is_keyframe for packet in islice(container.demux(stream), count)]
    return any(listed) and (count == 1 or not all(listed))  # some writers list every frame


def _numbered_frames(
    path: AnyPath, packets: "Iterator[av.Packet[Any]]", number: int
) -> Iterator[VideoFrame]:
    """Each frame's `pts` is its packet's place among those that are not hidden."""
    for packet in packets:
        if packet.is_discard:  # its copy gives a frame, which may show damage that others inherit
            stream, packet = packet.stream, av.Packet(bytes(packet))
            packet.stream, packet.pts = stream, -1
        else:
            packet.pts, number = number, number + 1
        for frame in packet.decode():
            if frame.pts != -1:
                yield frame
            elif frame.is_corrupt:
                raise damaged(path, "The picture breaks up before frame 0.")


def _late_start(path: AnyPath, count: int) -> Finding:
    cause = (
        f"Its first {counted(count, 'frame')} cannot be decoded without earlier ones, which it "
        "lacks. It starts after them, as in a player. If rows count those frames, each row shows "
        "a picture that is too late by as many."
    )
    remedy = "Check that pictures and rows agree, or cut it from the original by encoding it again."
    return warning("video_starts_late", path, cause, remedy)


def _before_hole(pts: NDArray[np.int64], packets: _Packets, cut: bool) -> NDArray[np.int64]:
    """A cut can spare a frame and take the B-frames shown before it, which would shift it."""
    steps = np.diff(pts)
    usual = np.median(steps)
    if cut:  # better to lose a frame of a broken file than to misplace one
        usual = np.diff(packets.last_dts).min(initial=steps.min())
    holes = steps > 1.5 * usual
    if packets.last_dts:
        holes &= pts[1:] > packets.last_dts[-1]  # no later packet can be shown before this time
    return pts[: int(holes.argmax()) + 1] if holes.any() else pts


def _time_gaps(path: AnyPath, pts: NDArray[np.int64]) -> list[Finding]:
    """Only MP4 lists its frames. Other containers skip damaged ones and leave just a gap."""
    steps = np.diff(pts)
    gaps = np.flatnonzero(steps > 1.5 * np.median(steps)) if len(steps) else steps
    if not len(gaps):
        return []
    cause = (
        f"Its timestamps have {counted(len(gaps), 'gap')}, the first after frame {gaps[0]:,}. "
        "If damage took frames there, the later ones are numbered too low."
    )
    remedy = "Compare it with the original recording."
    return [warning("video_time_gaps", path, cause, remedy).at_frame(gaps[0])]
