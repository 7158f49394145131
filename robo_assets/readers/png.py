"""Reads a folder of PNG pictures."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from robo_assets.core.limits import MAX_PNG_PIXELS
from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.formats.png.chunks import read_header
from robo_assets.readers.base import Reader


class PngFiles(ReaderOptions, frozen=True):
    reader = "png"

    files: Sequence[str]  # their names in the stream's folder, by position


class PngReader(Reader):
    def pixels(self, stream: Stream, position: int) -> NDArray[Any]:
        from robo_assets.formats.png.decoding import read_rgb

        [path] = self.files(stream, [position])
        return read_rgb(path, read_header(path, max_pixels=MAX_PNG_PIXELS))

    def codec(self, stream: Stream) -> str:
        return "png"

    @classmethod
    def files(cls, stream: Stream, positions: Sequence[int]) -> list[str]:
        names = stream.options(PngFiles).files
        return [os.path.join(stream.path, names[position]) for position in positions]

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        return [(path, 0) for path in cls.files(stream, positions)]
