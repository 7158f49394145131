"""Decodes the frames of videos, and of pictures that are stored in parquet."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from av.video.frame import VideoFrame
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episodes.record import ParquetTrack, VideoTrack
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.formats.video.opening import damaged
from robo_assets.formats.video.probing import VideoInfo, probe
from robo_assets.formats.video.seeking import SAME_TIME_SECONDS, VideoSeeker
from robo_assets.formats.video.sequential import read_frames

_PROBES_BYTES = 96 << 20
_IMAGES_BYTES = 128 << 20
_IMAGES_AT_ONCE = 64
# In frame periods. A source has checked its positions; a step's time may fall between frames.
_POSITION_TOLERANCE = 0.25
_TIME_TOLERANCE = 0.75


class Seeker(Protocol):
    def frame_at(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame: ...


class VideoReader:
    def __init__(self, seeker: Seeker | None) -> None:
        self._seeker = seeker or VideoSeeker()
        self._converter = RgbConverter()
        self._probes: LRUCache[str, tuple[VideoInfo, NDArray[np.float64]]] = LRUCache(
            _PROBES_BYTES, lambda probed: 3 * probed[1].nbytes + 1024
        )
        self._images: LRUCache[tuple[str, str, int], list[bytes]] = LRUCache(
            _IMAGES_BYTES, lambda images: sum(map(len, images))
        )

    def close(self) -> None:
        if isinstance(self._seeker, VideoSeeker):
            self._seeker.close()

    def info(self, path: str) -> VideoInfo:
        return self._probed(path)[0]

    def _probed(self, path: str) -> tuple[VideoInfo, NDArray[np.float64]]:
        if (probed := self._probes.get(path)) is None:
            video = probe(path)
            keep(self._probes, path, probed := (video, video.seconds))
        return probed

    def frame(self, track: VideoTrack | ParquetTrack, position: int) -> VideoFrame:
        if isinstance(track, ParquetTrack):
            return self._stored_image(track, position)
        if track.clock and track.seconds is not None:
            seconds, tolerance = track.seconds[position], _TIME_TOLERANCE * track.clock[1]
        elif track.clock:
            start, period = track.clock
            seconds, tolerance = start + position * period, _POSITION_TOLERANCE * period
        else:
            video, times = self._probed(track.path)
            if not video.timed:
                raise damaged(track.path, "Its timestamps are not in the order of its pictures.")
            seconds, tolerance = times[position], SAME_TIME_SECONDS
        return self._seeker.frame_at(track.path, float(seconds), tolerance)

    def picture(self, track: VideoTrack | ParquetTrack, position: int) -> NDArray[np.uint8]:
        if isinstance(track, VideoTrack) and not track.clock and not self.info(track.path).timed:
            return next(self.pictures(track, [position], []))[1]  # it can only be counted to
        pixels = self._converter.picture(self.frame(track, position))
        upright = isinstance(track, VideoTrack) and track.upright
        return self.info(track.path).upright(pixels) if upright else pixels

    def pictures(
        self, track: VideoTrack, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        video = self.info(track.path)
        return read_frames(track.path, video, positions, findings, upright=track.upright)

    def _stored_image(self, track: ParquetTrack, row: int) -> VideoFrame:
        from robo_assets.formats.parquet import iter_images

        start = row - (row - track.first) % _IMAGES_AT_ONCE if track.count else row
        if (images := self._images.get(key := (track.path, track.column, start))) is None:
            stop = (
                min(start + _IMAGES_AT_ONCE, track.first + track.count) if track.count else row + 1
            )
            images = [image or b"" for image in iter_images(track.path, track.column, start, stop)]
            keep(self._images, key, images)
        return decode_image(track.path, images[row - start], f"Row {row:,} of {track.column!r}")


def keep(cache: LRUCache[Any, Any], key: Any, value: Any) -> None:
    """Caches the value unless it alone is larger than the cache."""
    if cache.getsizeof(value) <= cache.maxsize:
        cache[key] = value
