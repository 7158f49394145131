"""Reads columns of parquet files: numbers, texts and encoded pictures. A position is a row."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.formats.depth.values import DepthMap
from robo_assets.readers.base import Picture, Reader, keep

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

    from robo_assets.formats.video.colours import RgbConverter

_IMAGES_BYTES = 128 << 20
_IMAGES_AT_ONCE = 64


class ParquetColumns(ReaderOptions, frozen=True):
    reader = "parquet"

    columns: Sequence[str]  # side by side
    is_clock: bool = False  # one number a row, which keeps all its digits


class ParquetPictures(ReaderOptions, frozen=True):
    reader = "parquet"

    column: str


class ParquetReader(Reader):
    why_slow = "pictures lie in parquet"
    decodes_in_parallel = True

    def __init__(self) -> None:
        self._images: LRUCache[tuple[str, str, int], list[bytes]] = LRUCache(
            _IMAGES_BYTES, lambda images: sum(map(len, images))
        )

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        from robo_assets.formats import parquet
        from robo_assets.formats.lerobot.language import language_rows

        path, options = streams[0].path, [stream.options(ParquetColumns) for stream in streams]
        columns = [column for own in options for column in own.columns]
        table = parquet.read_rows(path, columns, start, stop)

        def read(stream: Stream, own: ParquetColumns) -> NDArray[Any]:
            if own.is_clock:
                return parquet.vector(table, own.columns[0], path)
            if stream.kind == "language":
                return language_rows(table, own.columns[0], path)
            return parquet.side_by_side(table, own.columns, path, stream.dtype)

        return list(map(read, streams, options))

    def pixels(self, stream: Stream, position: int) -> Picture:
        return self._converter.picture(self.frame(stream, position))

    def frame(self, stream: Stream, position: int) -> "VideoFrame":
        from robo_assets.formats.lerobot.images import decode_image

        return decode_image(stream.path, *self._image(stream, position))

    def depth(self, stream: Stream, position: int) -> DepthMap:
        from robo_assets.formats.depth.images import decode_depth

        return decode_depth(stream.path, *self._image(stream, position))

    def _image(self, stream: Stream, position: int) -> tuple[bytes, str]:
        """Its bytes, and its place for messages."""
        from robo_assets.formats.parquet import iter_images

        column, start, stop = stream.options(ParquetPictures).column, position, position + 1
        if stream.count:  # its neighbours are likely to be asked for next
            start -= (position - stream.first) % _IMAGES_AT_ONCE
            stop = min(start + _IMAGES_AT_ONCE, stream.first + stream.count)
        if (images := self._images.get(key := (stream.path, column, start))) is None:
            images = [image or b"" for image in iter_images(stream.path, column, start, stop)]
            keep(self._images, key, images)
        return images[position - start], f"Row {position:,} of {column!r}"

    def codec(self, stream: Stream) -> str:
        return "image"

    @cached_property
    def _converter(self) -> "RgbConverter":
        from robo_assets.formats.video.colours import RgbConverter

        return RgbConverter()
