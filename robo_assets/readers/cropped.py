"""Crops and turns the pictures of another reader, for exports, the frame cache and the loader."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episode.stream import Stream
from robo_assets.formats.depth.values import DepthMap
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.readers.base import MessageRun, Picture, Reader, as_frame, require_size
from robo_assets.readers.cropped_camera import Cropped, uncropped
from robo_assets.readers.episode_reader import EpisodeReader, files_of, messages_of, places_of


class CroppedReader(Reader):
    """It gives no stored JPEG and no decoder's frame, since those show the whole picture."""

    def __init__(self, reader_of: Callable[[Stream], Reader] | None = None) -> None:
        self._reader_of = reader_of or EpisodeReader().of
        self._converter = RgbConverter()

    @classmethod
    def among(cls, reader_of: Callable[[Stream], Reader]) -> Reader:
        return cls(reader_of)

    def pixels(self, stream: Stream, position: int) -> NDArray[Any]:
        whole = uncropped(stream)
        return _cut(stream, self._reader_of(whole).pixels(whole, position))

    def depth(self, stream: Stream, position: int) -> DepthMap:
        whole = uncropped(stream)
        return _cut(stream, self._reader_of(whole).depth(whole, position))

    def pictures(
        self, stream: Stream, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        whole = uncropped(stream)
        pictures = self._reader_of(whole).pictures(whole, positions, findings)
        return ((position, _cut(stream, picture)) for position, picture in pictures)

    def frame(self, stream: Stream, position: int) -> VideoFrame:
        whole = uncropped(stream)
        return self._cut_frame(stream, self._reader_of(whole).frame(whole, position))

    def frames(self, stream: Stream, positions: range) -> Iterator[VideoFrame | None]:
        whole = uncropped(stream)
        for frame in self._reader_of(whole).frames(whole, positions):
            yield None if frame is None else self._cut_frame(stream, frame)

    def num_frames(self, stream: Stream) -> int:
        whole = uncropped(stream)
        return self._reader_of(whole).num_frames(whole)

    def codec(self, stream: Stream) -> str:
        whole = uncropped(stream)
        return self._reader_of(whole).codec(whole)

    @classmethod
    def files(cls, stream: Stream, positions: Sequence[int]) -> list[str]:
        return files_of(uncropped(stream), positions)

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        return places_of(uncropped(stream), positions)

    @classmethod
    def messages(cls, stream: Stream, positions: Sequence[int]) -> list[MessageRun]:
        return messages_of(uncropped(stream), positions)

    def _cut_frame(self, stream: Stream, frame: VideoFrame) -> VideoFrame:
        return as_frame(_cut(stream, self._converter.picture(frame)))


def _cut(stream: Stream, pixels: NDArray[Any]) -> NDArray[Any]:
    require_size(uncropped(stream), pixels.shape, "A picture to crop")
    options = stream.options(Cropped)
    top, left, height, width = options.box
    inside = pixels[top : top + height, left : left + width]
    # A copy, since a turned row or column may count as contiguous with a negative stride.
    return np.rot90(inside, -options.degrees // 90).copy()
