"""A track's frames at a policy's size. The loader and the frame cache both get theirs here."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episodes.reader import EpisodeReader, Picture
from robo_assets.episodes.record import ParquetTrack, Track, VideoTrack
from robo_assets.episodes.video_reading import VideoReader
from robo_assets.formats.video.colours import RgbConverter


class FrameSource:
    """Leaves a frame as it was decoded where it can, to be scaled and converted in one pass."""

    def __init__(self, videos: VideoReader, others: EpisodeReader) -> None:
        self._videos, self._others = videos, others

    def frame(self, track: Track, position: int) -> VideoFrame:
        if not isinstance(track, VideoTrack | ParquetTrack):
            return _as_frame(self._others.picture(track, position))
        if isinstance(track, VideoTrack) and self._is_turned_or_untimed(track):
            return _as_frame(self._videos.picture(track, position))
        return self._videos.frame(track, position)

    def frames(self, track: Track, positions: range) -> Iterator[VideoFrame | None]:
        """None for a frame of a video that cannot be decoded, where later ones still can."""
        if not isinstance(track, VideoTrack):
            yield from (self.frame(track, position) for position in positions)
        elif not track.clock and not self._videos.info(track.path).timed:
            # `frame` would count from the start for each.
            yield from (_as_frame(rgb) for _, rgb in self._videos.pictures(track, positions, []))
        else:
            for position in positions:
                try:
                    yield self.frame(track, position)
                except BadInput:
                    yield None

    def _is_turned_or_untimed(self, track: VideoTrack) -> bool:
        if track.clock and not track.upright:
            return False
        video = self._videos.info(track.path)
        return not video.timed or (track.upright and bool(video.rotation or video.mirrored))


def _as_frame(pixels: Picture) -> VideoFrame:
    return VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")


def placement(own_size: tuple[int, int], size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Top, left, height and width of a picture between centred black bars."""
    scale = min(size[0] / own_size[0], size[1] / own_size[1])
    rows, columns = (max(1, round(side * scale)) for side in own_size)
    return (size[0] - rows) // 2, (size[1] - columns) // 2, rows, columns


def letterbox(picture: NDArray[Any], frame: VideoFrame, converter: RgbConverter) -> None:
    """Fills `picture`, (3, H, W), with the frame between centred black bars."""
    _, height, width = picture.shape
    top, left, rows, columns = placement((frame.height, frame.width), (height, width))
    if (rows, columns) != (height, width):
        picture.fill(0)
    inner = picture[:, top : top + rows, left : left + columns]
    for plane, channel in zip(converter.planes(frame, rows, columns), inner, strict=True):
        copy_pixels(channel, plane)


def copy_pixels(target: NDArray[Any], pixels: NDArray[np.uint8]) -> None:
    """Into uint8, or into float32 from 0 to 1."""
    if target.dtype == np.uint8:
        np.copyto(target, pixels)
    else:
        np.divide(pixels, np.float32(255), out=target)
