"""Reads columns of numbers in a CSV file."""

from array import array
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.formats.cells import Decimals
from robo_assets.formats.tables import open_table
from robo_assets.readers.base import Reader, absent


class CsvColumns(ReaderOptions, frozen=True):
    """The columns `names`, in every `stride`-th row of a table that also has `other_columns`."""

    reader = "csv"

    names: Sequence[str]
    other_columns: Sequence[str] = ()
    stride: int = 1
    filled: bool = False  # an absent column is zeros, and a blank repeats the value before it


class CsvReader(Reader):
    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        return [
            _read(stream.path, stream.options(CsvColumns))[start:stop].astype(stream.dtype)
            for stream in streams
        ]

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        stride = stream.options(CsvColumns).stride
        return [(stream.path, position * stride) for position in positions]


def _read(path: str, columns: CsvColumns) -> NDArray[np.float32]:
    """A cell that holds no number is NaN. The source has reported on the table itself."""
    values, decimals, skipped = array("f"), Decimals(path), len(columns.other_columns)
    with open_table(path, columns.other_columns, [], optional=columns.names) as table:
        present = table.columns[skipped:]
        lacking = [name for name in columns.names if name not in present]
        if lacking and not (columns.filled and present):
            raise absent(path, lacking[0])
        for line, cells in islice(table, 0, None, columns.stride):
            values.fromlist(decimals.read(line, cells[skipped:]))
    decimals.check()
    logged = np.frombuffer(values, np.float32).reshape(-1, len(present))
    return fill_columns(logged, present, columns.names) if columns.filled else logged


def fill_columns(
    logged: NDArray[np.float32], present: Sequence[str], names: Sequence[str]
) -> NDArray[np.float32]:
    """A column for each of `names`, from those that are `present`. Absent ones are zeros."""
    filled = np.zeros((len(logged), len(names)), np.float32)
    for name, column in zip(present, logged.T, strict=True):
        filled[:, names.index(name)] = forward_fill(column)
    return filled


def forward_fill(column: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each value that is not finite becomes the last one that was, or 0 before the first."""
    known = np.isfinite(column)
    return np.insert(column[known], 0, 0).take(np.cumsum(known))
