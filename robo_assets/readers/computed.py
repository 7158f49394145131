"""Reads a signal that a set's transform has computed and stored. A position is a step.

Such a stream's first paths are those of the recorded signal that it is traced to, so lineage leads
to raw rows. Its last path is the Parquet file with its values.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.episode.stream import Locator, ReaderOptions, Stream
from robo_assets.readers import reader_class
from robo_assets.readers.base import MessageRun, Reader
from robo_assets.readers.parquet import ParquetColumns, ParquetReader


class ComputedColumn(ReaderOptions, frozen=True):
    reader = "computed"

    column: str
    num_steps: int
    origin: Stream  # with blank paths, as only the stream's own are moved with the home


def computed_locator(path: str, column: str, num_steps: int, origin: Stream) -> Locator:
    place = Stream(name=origin.name, data=origin.data, first=origin.first)
    place = replace(place, positions=origin.positions).relocated(lambda _: "")
    options = ComputedColumn(column, num_steps, place)
    return Locator.of(origin.path, options, (*origin.data.further_uris, path))


class ComputedReader(Reader):
    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        options = [stream.options(ComputedColumn) for stream in streams]
        stored = [
            replace(stream, data=Locator.of(stream.paths[-1], ParquetColumns([own.column])))
            for stream, own in zip(streams, options, strict=True)
        ]
        # A set also asks for the rows after the last step, where only recorded rewards lie.
        end = options[0].num_steps
        return ParquetReader().rows(stored, start, end if stop is None else min(stop, end))

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        origin = _origin(stream)
        return reader_class(origin.data.reader).places(origin, [*map(origin.position, positions)])

    @classmethod
    def messages(cls, stream: Stream, positions: Sequence[int]) -> list[MessageRun]:
        origin = _origin(stream)
        return reader_class(origin.data.reader).messages(origin, [*map(origin.position, positions)])


def _origin(stream: Stream) -> Stream:
    origin = stream.options(ComputedColumn).origin
    further_uris = stream.data.further_uris[:-1]
    return replace(origin, data=replace(origin.data, uri=stream.path, further_uris=further_uris))
