"""Frames at chosen times, in any order and from many videos, with the least decoding.

Packets are cheap and frames are not. So a request first reads packets, from the keyframe before
its time until it is sure of the nearest frame, and then decodes only what that frame needs and the
decoder has not had yet.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import dropwhile
from math import inf
from typing import Any

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from cachetools import LRUCache

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.video.keyframes import is_keyframe, is_recovery_point, lenient
from robo_assets.formats.video.opening import MAX_REORDER, damaged, decoding, open_video

OPEN_VIDEOS = 16
SAME_TIME_SECONDS = 1e-3  # above the rounding of float32 stamps, and below any frame period

_DECODERS = 4
_RECENT_FRAMES = 8  # for callers that look a few frames back
_READ_ON_SECONDS = 0.2  # a nearer frame is cheaper to read up to than to seek to
_NEVER_SHOWN = -(1 << 62)  # as a timestamp


def no_frame(path: AnyPath, seconds: float, nearest_seconds: float | None) -> BadInput:
    nearest = "" if nearest_seconds is None else f"; the nearest is at {nearest_seconds:.4f} s"
    return BadInput(
        "video_frame_missing",
        path,
        f"It has no frame at {seconds:.4f} s{nearest}.",
        "Build the index with `robo-assets build so100_index`, which checks every episode.",
    )


class VideoSeeker:
    """Reads one stream of requests, such as one camera's. For one thread of one process."""

    def __init__(self) -> None:
        self._videos = _OpenVideos(OPEN_VIDEOS)
        # Videos from one encoder share a decoder, whose buffers then stay mapped and in cache.
        self._decoders: LRUCache[tuple[Any, ...], VideoCodecContext] = LRUCache(_DECODERS)
        self._cursor: _Cursor | None = None

    def frame_at(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame:
        """The frame nearest to a time on the file's own clock, as stored (not rotated).

        Raises BadInput if none is within the tolerance.
        """
        cursor, self._cursor = self._cursor, None  # after a failure its state is unknown
        with decoding(path):
            if cursor is None or cursor.video.path != path:
                cursor = _Cursor(self._videos[path], self._decoder_for)
            frame = cursor.frame_at(seconds, tolerance_seconds)
        self._cursor = cursor
        return frame

    def close(self) -> None:
        """Closes the open videos. A later request opens its own again."""
        self._cursor = None
        while self._videos:
            self._videos.popitem()

    def _decoder_for(self, stream: VideoStream, strict: bool) -> VideoCodecContext:
        model = stream.codec_context
        names = ("extradata", "width", "height", "colorspace", "color_range")
        values = [getattr(model, name) for name in names]
        key = (model.name, strict, *values)
        if key not in self._decoders:
            decoder = av.CodecContext.create(model.name, "r")
            assert isinstance(decoder, VideoCodecContext)
            for name, value in zip(names, values, strict=True):
                setattr(decoder, name, value)
            decoder.thread_count = 1
            decoder.options = dict(model.options) if strict else lenient(model.options)
            decoder.open()
            self._decoders[key] = decoder
        return self._decoders[key]


@dataclass(frozen=True)
class _Video:
    path: str
    container: InputContainer
    stream: VideoStream


class _OpenVideos(LRUCache[str, _Video]):
    """Closes by hand: a container and its streams form a cycle, which would wait for the GC."""

    def __missing__(self, path: str) -> _Video:
        video = self[path] = _Video(path, *open_video(path, sniff=False))
        return video

    def popitem(self) -> tuple[str, _Video]:
        path, video = super().popitem()
        video.container.close()
        return path, video


@dataclass(frozen=True, slots=True)
class _Packet:
    data: "av.Packet[Any]"
    pts: int
    is_keyframe: bool


class _Cursor:
    """A place in one video: the packets from a keyframe on, and how many the decoder has had."""

    _decoder: VideoCodecContext  # while `_sent` is above 0

    def __init__(
        self, video: _Video, decoder_for: Callable[[VideoStream, bool], VideoCodecContext]
    ) -> None:
        self.video = video
        self._decoder_for = decoder_for
        self._is_h264 = video.stream.codec_context.name == "h264"
        self._tick_seconds = float(video.stream.time_base or 1)
        self._unread: Iterator[av.Packet[Any]] = iter(())
        self._packets: list[_Packet] = []
        self._sent = 0
        self._skipped_before = -inf  # earlier frames may have been left out
        self._frames: dict[int, VideoFrame] = {}  # by pts, in order

    def frame_at(self, seconds: float, tolerance_seconds: float) -> VideoFrame:
        time, slack = seconds / self._tick_seconds, SAME_TIME_SECONDS / self._tick_seconds
        for pts, frame in self._frames.items():
            if abs(pts - time) <= slack:
                return frame
        reach = _READ_ON_SECONDS / self._tick_seconds
        if not self._packets or not self._packets[0].pts <= time <= self._packets[-1].pts + reach:
            self._seek(int(time + slack))
        nearest = self._nearest(time, slack)
        if nearest is None:
            raise no_frame(self.video.path, seconds, None)
        if abs(nearest - time) * self._tick_seconds > tolerance_seconds:
            raise no_frame(self.video.path, seconds, nearest * self._tick_seconds)
        while (found := self._frames.get(nearest) or self._decode(nearest)) is None:
            # With intra refresh the picture is whole only some frames after a keyframe.
            keyframe = self._packets[0].pts
            self._seek(keyframe - 1)
            if not self._packets or self._packets[0].pts >= keyframe:
                raise no_frame(self.video.path, seconds, None)
        return found

    def _seek(self, pts: int) -> None:
        before, self._packets = self._packets, []
        container, stream = self.video.container, self.video.stream
        model = stream.codec_context
        # Only an MP4 can be asked for a time before 0, where its edit list hides frames.
        earliest = min(pts, _NEVER_SHOWN if container.format.name.startswith("mov") else 0)
        # Containers index by decoding time, so a seek may land on a keyframe that is shown later.
        for back_seconds in (0, 1, 16, 1 << 24):
            target = max(pts - int(back_seconds / self._tick_seconds), earliest)
            try:
                container.seek(target, stream=stream)
            except av.error.PermissionError:  # FFmpeg's word for no keyframe that early
                container.seek(target, stream=stream, backward=False)
            packets, self._packets = container.demux(stream), []
            self._unread = dropwhile(lambda data: not is_keyframe(model, data), packets)
            if (first := self._read()) and first.pts <= pts:
                break
        if not (before and self._packets and before[0].pts == self._packets[0].pts):
            self._sent = 0

    def _read(self) -> _Packet | None:
        data = next(self._unread, None)
        if data is None or not data.size or data.is_corrupt:
            self._unread = iter(())
            return None
        if data.pts is None and data.is_keyframe:
            raise damaged(self.video.path, "Its frames have no timestamps to seek by.")
        # Matroska has no time for the frames that a cut leaves before its first keyframe.
        pts = _NEVER_SHOWN if data.pts is None else data.pts
        self._packets.append(_Packet(data, pts, is_keyframe(self.video.stream.codec_context, data)))
        return self._packets[-1]

    def _packet(self, number: int) -> _Packet | None:
        while number >= len(self._packets):
            if self._read() is None:
                return None
        return self._packets[number]

    def _nearest(self, time: float, slack: float) -> int | None:
        # Who reads in order finds it near the decoder's place, however far back the keyframe is.
        recent = self._sent - _RECENT_FRAMES
        if 0 < recent < len(self._packets) and self._packets[recent].pts <= time:
            nearest = self._nearest_from(recent, time, slack)
            if nearest is not None and abs(nearest - time) <= slack:
                return nearest
        return self._nearest_from(0, time, slack)

    def _nearest_from(self, number: int, time: float, slack: float) -> int | None:
        nearest, distance, later = None, inf, 0
        while distance > slack and later <= MAX_REORDER and (packet := self._packet(number)):
            if abs(packet.pts - time) < distance and not packet.data.is_discard:
                nearest, distance = packet.pts, abs(packet.pts - time)
            later += packet.pts > time
            number += 1
        return nearest

    def _decode(self, pts: int) -> VideoFrame | None:
        """None if the decoder's first picture comes later."""
        self._start_at_keyframe(pts)
        self._skipped_before = pts
        while pts not in self._frames:
            if packet := self._packet(self._sent):
                # In other codecs, higher layers may refer to a "non-reference" frame.
                skip = self._is_h264 and packet.pts < pts
                self._decoder.skip_frame = "NONREF" if skip else "DEFAULT"
                self._sent += 1
            for frame in self._decoder.decode(packet.data if packet else None):
                if frame.is_corrupt or frame.pts is None:
                    raise damaged(self.video.path, "The decoder had to guess part of a frame.")
                self._frames[frame.pts] = frame
            if not packet:
                self._sent = 0  # a drained decoder must start again
            if pts not in self._frames and not (packet and max(self._frames, default=-inf) < pts):
                if min(self._frames, default=inf) > pts:
                    self._sent = 0
                    return None
                at_seconds = pts * self._tick_seconds
                raise damaged(self.video.path, f"Its frame at {at_seconds:.4f} s does not decode.")
            for old in [cached_pts for cached_pts in self._frames if cached_pts < pts][
                :-_RECENT_FRAMES
            ]:
                del self._frames[old]
        return self._frames[pts]

    def _start_at_keyframe(self, pts: int) -> None:
        """Drops the packets that `pts` does not need, and resets a decoder that cannot go on."""
        passed = pts < self._skipped_before or max(self._frames, default=-inf) > pts
        keyframe = 0
        for number in range(len(self._packets) - 1, 0, -1):
            if self._packets[number].pts <= pts and self._packets[number].is_keyframe:
                keyframe = number
                break
        del self._packets[:keyframe]
        if passed or not self._sent or self._sent < keyframe:
            strict = not is_recovery_point(self.video.stream.codec_context, self._packets[0].data)
            self._decoder = self._decoder_for(self.video.stream, strict)
            self._decoder.flush_buffers()
            self._frames.clear()
            self._sent = 0
        else:
            self._sent -= keyframe
