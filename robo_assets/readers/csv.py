"""Reads the columns of a CSV file."""

import re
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

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,19}")


class CsvColumns(ReaderOptions, frozen=True):
    """The columns `names`, in every `stride`-th row of a table that also has `other_columns`."""

    reader = "csv"

    names: Sequence[str]
    other_columns: Sequence[str] = ()
    stride: int = 1
    filled: bool = False  # an absent column is zeros, and a blank repeats the value before it


class CsvColumn(ReaderOptions, frozen=True):
    """One column of whole numbers, other numbers or text, in a table that has `other_columns`."""

    reader = "csv"

    name: str
    other_columns: Sequence[str]


class CsvReader(Reader):
    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        singles = [stream.options(CsvColumn) for stream in streams if _is_single(stream)]
        typed = {}
        if singles:
            names = [single.name for single in singles]
            typed = typed_columns(streams[0].path, singles[0].other_columns, names)
        return [
            typed[stream.options(CsvColumn).name][start:stop, None]
            if _is_single(stream)
            else _read(stream.path, stream.options(CsvColumns))[start:stop].astype(stream.dtype)
            for stream in streams
        ]

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        stride = 1 if _is_single(stream) else stream.options(CsvColumns).stride
        return [(stream.path, position * stride) for position in positions]


def _is_single(stream: Stream) -> bool:
    return "name" in stream.data.options


def typed_columns(
    path: str, others: Sequence[str], names: Sequence[str]
) -> dict[str, NDArray[Any]]:
    """Each as int64 if it can be, or else as float64 with NaN for a blank, or else as text."""
    with open_table(path, [*others, *names], []) as table:
        rows = list(table)
    columns: dict[str, NDArray[Any]] = {}
    for place, name in enumerate(names, len(others)):
        cells = [row.cells[place] for row in rows]
        decimals = Decimals(path)
        numbers = np.array([decimals.read(row.line, [row.cells[place]])[0] for row in rows])
        if all(map(_WHOLE_NUMBER.fullmatch, cells)) and np.abs(numbers).max(initial=0) < 2**63:
            columns[name] = np.array(list(map(int, cells)), np.int64)
        elif all(cells[row].lower() in ("", "nan") for row in np.flatnonzero(np.isnan(numbers))):
            decimals.check()
            columns[name] = numbers
        else:
            columns[name] = np.array(cells, object)
    return columns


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
