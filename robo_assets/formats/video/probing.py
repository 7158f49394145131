"""Opening a video, and finding out which frames it really holds.

A frame's position counts the frames that a player shows, from 0. It comes from the file's
packets, never from the count in its header or from a frame rate.
"""

import errno
import os
import struct
from array import array
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.formats.files import check_file, reading

MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 20_000_000

# PyAV 17 brought a scaler that converts between colour spaces, and that takes every core.
HAS_NEW_SCALER = int(av.__version__.partition(".")[0]) >= 17
ONE_THREAD: dict[str, Any] = {"threads": 1} if HAS_NEW_SCALER else {}  # for `reformat`

_OPTIONS = {
    # FFmpeg goes by content, so a playlist named .mp4 would have it open other files or URLs.
    "format_whitelist": "mov,matroska,avi,mpegts,ivf,h264,hevc",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_PIXELS),
}
_PLAYLISTS = (b"ffconcat", b"#EXTM3U", b"<?xml", b"<MPD", b"v=0")
_MACHINE_FAULTS = (errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE, errno.EACCES)
_ORDER_SAMPLE = 60  # frames decoded to see whether doubtful timestamps follow the pictures
_COPY_AGAIN = "Copy the video again."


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
    codec: str
    pixel_format: str
    findings: tuple[Finding, ...]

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


def open_video(path: AnyPath, *, sniff: bool = True) -> tuple[InputContainer, VideoStream]:
    """The container, which the caller closes, and its first video stream, set to one thread.

    Without `sniff` FFmpeg decodes nothing while it opens the file. That is ten times quicker,
    but the stream then describes itself from the header alone.
    """
    check_file(path)
    try:
        container = av.open(
            f"file:{os.path.abspath(path)}",
            options=_OPTIONS,
            container_options={} if sniff else {"codec_whitelist": "none"},
            metadata_errors="replace",
        )
    except av.FFmpegError as failure:
        _raise_if_disk_fault(path, failure)
        raise _unplayable(path, failure.strerror) from None
    try:
        return container, _video_stream(path, container)
    except BadInput:
        container.close()
        raise


@contextmanager
def decoding(path: AnyPath) -> Iterator[None]:
    """Turns FFmpeg's errors into BadInput, unless the disk is at fault."""
    try:
        yield
    except av.FFmpegError as failure:
        _raise_if_disk_fault(path, failure)
        raise damaged(path, f"The decoder gave up ({failure.strerror}).") from None


def damaged(path: AnyPath, detail: str) -> BadInput:
    return BadInput("video_damaged", path, f"The video is damaged. {detail}", _COPY_AGAIN)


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
        raise _unplayable(path, "no frames")

    stamps = np.array(packets.pts, np.int64)
    in_file_order = bool(np.all(stamps[1:] > stamps[:-1]))
    first, in_order = _first_frames(path, _ORDER_SAMPLE if may_reorder and in_file_order else 1)
    pts = np.unique(stamps)
    stamped = packets.all_stamped and len(pts) == len(stamps)
    cut = packets.broken_off or (is_mp4 and _missing_bytes(path) > 0)
    if not stamped:
        pts, time_base = np.arange(len(stamps), dtype=np.int64), 1 / rate
    elif may_reorder and len(pts) > 1 and (cut or not is_mp4):
        pts = _before_hole(pts, packets, cut)
    keys = np.array(packets.keyframes, np.int64)
    keys = np.searchsorted(pts, stamps[keys]) if stamped else keys

    findings = []
    if cut or len(pts) < len(stamps):
        cause = f"The file is cut off; it holds {counted(len(pts), 'whole frame')}."
        findings.append(warning("video_cut_off", path, cause, _COPY_AGAIN))
    elif declared and declared != len(pts):
        cause = f"Its header counts {declared:,} frames, but it shows {len(pts):,}, as if trimmed."
        findings.append(info("video_header_count", path, cause))
    if not is_mp4:
        findings += _time_gaps(path, pts)
    return VideoInfo(
        pts=pts,
        time_base=time_base,
        keyframes=keys[keys < len(pts)],
        timed=stamped and in_order,
        width=first.width,
        height=first.height,
        rotation=first.rotation % 360 if first.rotation % 90 == 0 else 0,
        codec=codec,
        pixel_format=first.format.name,
        findings=tuple(findings),
    )


def _video_stream(path: AnyPath, container: InputContainer) -> VideoStream:
    stream = next(iter(container.streams.video), None)
    if stream is None or stream.codec_context is None:
        raise _unplayable(path, "no video stream in a known codec")
    decoder = stream.codec_context
    if decoder.width * decoder.height > MAX_PIXELS:
        cause = f"Its frames are {decoder.width} x {decoder.height}: over {MAX_PIXELS:,} pixels."
        raise BadInput("video_too_large", path, cause, "Scale the video down.")
    decoder.thread_count = 1
    # Left to itself a decoder paints over damage and carries on.
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    return stream


@dataclass
class _Packets:
    """Those that will be shown, in the file's order."""

    pts: "array[int]" = field(default_factory=lambda: array("q"))
    keyframes: "array[int]" = field(default_factory=lambda: array("q"))  # indices into `pts`
    last_dts: deque[int] = field(default_factory=lambda: deque(maxlen=16))
    all_stamped: bool = True
    broken_off: bool = False


def _scan(path: AnyPath, container: InputContainer, stream: VideoStream) -> _Packets:
    packets = _Packets()
    with decoding(path):
        for packet in container.demux(stream):
            if not packet.size or packet.is_discard:  # the end, or what an edit list hides
                continue
            if packets.broken_off:
                raise damaged(path, f"Data is missing near frame {len(packets.pts):,}.")
            if packet.is_corrupt:
                packets.broken_off = True
                continue
            if packet.is_keyframe:
                packets.keyframes.append(len(packets.pts))
            packets.pts.append(packet.pts or 0)
            packets.all_stamped &= packet.pts is not None
            if packet.dts is not None:
                packets.last_dts.append(packet.dts)
            if len(packets.pts) > MAX_FRAMES:
                cause = f"It has more than {MAX_FRAMES:,} frames."
                raise BadInput("video_too_large", path, cause, "Split the video.")
    return packets


def _first_frames(path: AnyPath, count: int) -> tuple[av.VideoFrame, bool]:
    """The first frame, and whether `count` of them come in the order of their timestamps."""
    container, stream = open_video(path)
    with container, decoding(path):
        frames = (
            frame
            for packet in container.demux(stream)
            if not packet.is_corrupt
            for frame in packet.decode()
        )
        if (first := next(frames, None)) is None:
            raise _unplayable(path, "no frame that can be decoded")
        stamps = [first.pts or 0, *(frame.pts or 0 for frame in islice(frames, count - 1))]
    return first, all(a < b for a, b in pairwise(stamps))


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
    return [warning("video_time_gaps", path, cause, "Compare it with the original recording.")]


def _missing_bytes(path: AnyPath) -> int:
    """How far an MP4's last box reaches past the end of the file."""
    with reading(path), open(path, "rb") as file:
        end, position = file.seek(0, os.SEEK_END), 0
        while position + 16 <= end:
            file.seek(position)
            size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
            size = long_size if size == 1 else size
            if size < 8 or not kind.isalnum():
                return 0
            position += size
    return max(position - end, 0)


def _unplayable(path: AnyPath, reason: str | None) -> BadInput:
    head = check_file(path)
    if head.lstrip().startswith(_PLAYLISTS):
        cause = "This is a playlist that names other files, not a video."
        return BadInput("video_playlist", path, cause, "Put the video itself here.")
    if head[4:8] != b"ftyp":
        cause = f"It is not a readable MP4, MOV, Matroska, AVI or MPEG-TS video ({reason})."
    elif missing := _missing_bytes(path):
        cause = f"The file is cut off: at least {counted(missing, 'byte')} are missing at its end."
        return BadInput("video_cut_off", path, cause, _COPY_AGAIN)
    else:
        cause = f"This MP4 cannot be played ({reason}). Was its recorder stopped mid-write?"
    return BadInput("video_unreadable", path, cause, _COPY_AGAIN)


def _raise_if_disk_fault(path: AnyPath, failure: av.FFmpegError) -> None:
    if failure.errno in _MACHINE_FAULTS:
        # Demuxers also answer EIO for a file that ends early: only a real read can tell.
        with reading(path), open(path, "rb") as file:
            while file.read(1 << 20):
                pass
