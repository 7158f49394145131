"""Decodes the frames of video files."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from av.video.frame import VideoFrame
from cachetools import LRUCache
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.record import PictureFormat
from robo_assets.episode.stream import Regular, Stream
from robo_assets.formats.depth.values import DepthMap, millimetres_by_code
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.formats.video.format import is_deep_grey
from robo_assets.formats.video.opening import damaged
from robo_assets.formats.video.probing import VideoInfo, probe
from robo_assets.formats.video.seeking import SAME_TIME_SECONDS, VideoSeeker
from robo_assets.formats.video.sequential import read_frames
from robo_assets.readers.base import Picture, Reader, as_frame, keep
from robo_assets.readers.video_file import VideoFile

_PROBES_BYTES = 96 << 20
# In frame periods. A source has checked its positions; a step's time may fall between frames.
_POSITION_TOLERANCE = 0.25
_TIME_TOLERANCE = 0.75


class Seeker(Protocol):
    def frame_at(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame: ...


class VideoReader(Reader):
    decodes_in_parallel = True

    def __init__(self, seeker: Seeker | None = None) -> None:
        self._seeker = seeker or VideoSeeker()
        self._converter = RgbConverter()
        self._probes: LRUCache[str, tuple[VideoInfo, NDArray[np.float64]]] = LRUCache(
            _PROBES_BYTES, lambda probed: 3 * probed[1].nbytes + 1024
        )

    def close(self) -> None:
        if isinstance(self._seeker, VideoSeeker):
            self._seeker.close()

    def info(self, path: str) -> VideoInfo:
        return self._probed(path)[0]

    def pixels(self, stream: Stream, position: int) -> Picture:
        if self._is_untimed(stream):
            return next(self.pictures(stream, [position], []))[1]  # it can only be counted to
        pixels = self._converter.picture(self.stored_frame(stream, position))
        is_upright = stream.options(VideoFile).upright
        return self.info(stream.path).upright(pixels) if is_upright else pixels

    def depth(self, stream: Stream, position: int) -> DepthMap:
        frame = self.stored_frame(stream, position)
        if not is_deep_grey(frame.format.name):
            raise damaged(stream.path, f"Frame {position:,} is in {frame.format.name}, not depth.")
        plane = frame.planes[0]
        stored = np.dtype(">u2" if frame.format.is_big_endian else "<u2")
        strides = plane.line_size, stored.itemsize
        values = np.ndarray((plane.height, plane.width), stored, memoryview(plane), strides=strides)
        if stream.depth and stream.depth.quantization:
            return millimetres_by_code(stream.depth.quantization).take(values)
        return values.astype(np.uint16)

    def pictures(
        self, stream: Stream, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        """It reads a colour video in one pass."""
        if stream.depth:
            return super().pictures(stream, positions, findings)
        video, upright = self.info(stream.path), stream.options(VideoFile).upright
        return read_frames(stream.path, video, positions, findings, upright=upright)

    def frame(self, stream: Stream, position: int) -> VideoFrame:
        if self._is_untimed(stream) or self._must_be_turned(stream):
            return as_frame(self.pixels(stream, position))
        return self.stored_frame(stream, position)

    def frames(self, stream: Stream, positions: range) -> Iterator[VideoFrame | None]:
        if self._is_untimed(stream):  # `frame` would count from the start for each
            yield from (as_frame(picture) for _, picture in self.pictures(stream, positions, []))
            return
        for position in positions:
            try:
                yield self.frame(stream, position)
            except BadInput:
                yield None

    def stored_frame(self, stream: Stream, position: int) -> VideoFrame:
        """As the decoder gives it, found by its time."""
        if isinstance(clock := stream.clock, Regular):
            if (of_steps := stream.options(VideoFile).seconds) is not None:
                seconds, tolerance = of_steps[position], _TIME_TOLERANCE * clock.period_seconds
            else:
                seconds = clock.start_seconds + position * clock.period_seconds
                tolerance = _POSITION_TOLERANCE * clock.period_seconds
        else:
            video, times = self._probed(stream.path)
            if not video.timed:
                raise damaged(stream.path, "Its timestamps are not in the order of its pictures.")
            seconds, tolerance = times[position], SAME_TIME_SECONDS
        return self._seeker.frame_at(stream.path, float(seconds), tolerance)

    def num_frames(self, stream: Stream) -> int:
        return self.info(stream.path).num_frames

    def picture_format(self, stream: Stream) -> PictureFormat:
        video = self.info(stream.path)
        is_on_its_side = stream.options(VideoFile).upright and video.rotation % 180
        if is_on_its_side:
            return PictureFormat(video.height, video.width, video.codec)
        return PictureFormat(video.width, video.height, video.codec)

    def measured(self, stream: Stream, picture: PictureFormat) -> Stream:
        video_format = self.info(stream.path).format
        return replace(super().measured(stream, picture), video_format=video_format)

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        if (of_steps := stream.options(VideoFile).seconds) is not None:
            of_frames = probe(stream.path).seconds
            positions = [int(np.abs(of_frames - of_steps[at]).argmin()) for at in positions]
        return super().places(stream, positions)

    def _probed(self, path: str) -> tuple[VideoInfo, NDArray[np.float64]]:
        if (probed := self._probes.get(path)) is None:
            video = probe(path)
            keep(self._probes, path, probed := (video, video.seconds))
        return probed

    def _is_untimed(self, stream: Stream) -> bool:
        return not isinstance(stream.clock, Regular) and not self.info(stream.path).timed

    def _must_be_turned(self, stream: Stream) -> bool:
        if not stream.options(VideoFile).upright:
            return False
        video = self.info(stream.path)
        return bool(video.rotation or video.mirrored)
