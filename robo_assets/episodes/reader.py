"""The one reader of episodes, so that checks, the report and trainers all see the same picture."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episodes.record import (
    MAX_PNG_PIXELS,
    Episode,
    Hdf5Track,
    ParquetTrack,
    PictureFormat,
    PngTrack,
    ReplayTrack,
    ShardTrack,
    Track,
    VideoTrack,
)
from robo_assets.episodes.signal_reading import read_signals
from robo_assets.formats.files import reading
from robo_assets.formats.png.chunks import read_header

if TYPE_CHECKING:
    from robo_assets.episodes.hdf5_reading import Hdf5Reader
    from robo_assets.episodes.replay.renderer import ReplayReader
    from robo_assets.episodes.video_reading import Seeker, VideoReader

T = TypeVar("T")
_PICTURED_EPISODES = 3

Picture = NDArray[np.uint8]  # (H, W, 3), RGB


class EpisodeReader:
    """Keeps files open, so use one for each stream of requests, in one thread of one process.

    A format's library is loaded when it is first needed. Every method raises BadInput rather than
    give a damaged frame, or another frame in its place.
    """

    def __init__(self, seeker: "Seeker | None" = None) -> None:
        self._seeker = seeker

    @cached_property
    def videos(self) -> "VideoReader":
        """For those who want frames as the decoder gives them, or a video's timestamps."""
        from robo_assets.episodes.video_reading import VideoReader

        return VideoReader(self._seeker)

    @cached_property
    def _replays(self) -> "ReplayReader":
        from robo_assets.episodes.replay.renderer import ReplayReader

        return ReplayReader()

    @cached_property
    def _hdf5(self) -> "Hdf5Reader":
        from robo_assets.episodes.hdf5_reading import Hdf5Reader

        return Hdf5Reader()

    def close(self) -> None:
        if "_replays" in vars(self):
            self._replays.close()
        if "_hdf5" in vars(self):
            self._hdf5.close()
        if "videos" in vars(self):
            self.videos.close()

    def signals(self, episode: Episode, *names: str) -> dict[str, NDArray[Any]]:
        """The named signals, or all: each (steps, D) in its `dtype`, and a clock (steps,)."""
        wanted = {name: episode.signals[name] for name in names or episode.signals}
        return read_signals(wanted, episode.num_steps)

    def positions(self, track: Track) -> Sequence[int]:
        """The position that each step shows, or all that the file has if steps were not matched."""
        if track.positions is not None:
            return track.positions
        if track.count is None and isinstance(track, VideoTrack):
            return range(track.first, self.videos.info(track.path).num_frames)
        return range(track.first, track.first + (track.count or 0))

    def picture(self, track: Track, position: int) -> Picture:
        """One frame, in any order. `track.position(step)` gives a step's position."""
        return eight_bits(self.pixels(track, position))

    def pixels(self, track: Track, position: int) -> NDArray[Any]:
        """As `picture`, but uint16 for a PNG that has 16 bits a channel."""
        match track:
            case VideoTrack() | ParquetTrack():
                return self.videos.picture(track, position)
            case PngTrack():
                from robo_assets.formats.png.decoding import read_rgb

                path = os.path.join(track.path, track.files[position])
                return read_rgb(path, read_header(path, max_pixels=MAX_PNG_PIXELS))
            case Hdf5Track():
                return self._hdf5.picture(track, position)
            case ReplayTrack():
                return self._replays.picture(track, position)
            case ShardTrack():
                return _from_shards(track, position)

    def pictures(
        self, track: Track, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        """Each distinct position, ascending, with its frame. A video is read in one pass."""
        if isinstance(track, VideoTrack):
            return self.videos.pictures(track, positions, findings)
        return ((position, self.picture(track, position)) for position in sorted(set(positions)))

    def picture_format(self, track: Track) -> PictureFormat:
        if isinstance(track, VideoTrack):
            video = self.videos.info(track.path)
            turned = track.upright and video.rotation % 180
            width, height = (video.height, video.width) if turned else (video.width, video.height)
            return PictureFormat(width, height, video.codec)
        height, width, _ = self.pixels(track, track.position(0)).shape
        if isinstance(track, Hdf5Track) and track.encoded:
            return PictureFormat(width, height, "image")
        return PictureFormat(
            width, height, {PngTrack: "png", ParquetTrack: "image"}.get(type(track), "raw")
        )


def eight_bits(pixels: NDArray[Any]) -> Picture:
    return pixels if pixels.itemsize == 1 else (pixels >> 8).astype(np.uint8)


def first_pictures(episodes: Sequence[Episode]) -> list[Picture]:
    """The first step of each episode, from up to two cameras."""
    reader = EpisodeReader()
    try:
        tracks = (track for episode in episodes for track in episode.cameras[:2])
        return [reader.picture(track, track.position(0)) for track in tracks]
    finally:
        reader.close()


def evenly_spread(episodes: Sequence[T]) -> Sequence[T]:
    """The few whose first pictures stand for all."""
    return episodes[:: max(1, len(episodes) // _PICTURED_EPISODES)][:_PICTURED_EPISODES]


def _from_shards(track: ShardTrack, position: int) -> Picture:
    from robo_assets.formats.pt.tensors import read_pt

    for path, first_row, count in track.pieces:
        if position < count:
            with reading(path):
                frame = read_pt(path)[track.key][first_row + position]
            return np.asarray(frame, np.uint8).transpose(1, 2, 0)
        position -= count
    raise IndexError(position)
