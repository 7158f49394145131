"""Reads signals, each kind with its own format's library, loaded when it is first needed."""

from array import array
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episodes.record import CsvSignal, Hdf5Signal, ParquetSignal, PtSignal, Signal
from robo_assets.formats.cells import Decimals
from robo_assets.formats.files import reading
from robo_assets.formats.tables import open_table


def read_signals(signals: Mapping[str, Signal], num_steps: int | None) -> dict[str, NDArray[Any]]:
    values: dict[str, NDArray[Any]] = {}
    columns: dict[tuple[str, int], dict[str, ParquetSignal]] = {}
    for name, signal in signals.items():
        rows = slice(signal.first_row, None if num_steps is None else signal.first_row + num_steps)
        match signal:
            case ParquetSignal():  # those of one file are read together
                columns.setdefault((signal.path, signal.first_row), {})[name] = signal
            case Hdf5Signal():
                values[name] = _from_hdf5(signal, rows)
            case CsvSignal():
                values[name] = _from_csv(signal)[rows].astype(signal.dtype, copy=False)
            case PtSignal():
                values[name] = _from_pt(signal)[rows].astype(signal.dtype, copy=False)
    for (path, first_row), column_group in columns.items():
        values |= _from_parquet(path, first_row, num_steps, column_group)
    return {name: _converted(signals[name], recorded) for name, recorded in values.items()}


def _converted(signal: Signal, values: NDArray[Any]) -> NDArray[Any]:
    """The one place that converts, so that statistics, exports and the loader agree."""
    if not (conversion := signal.conversion):
        return values
    if conversion.order:
        values = values[:, list(conversion.order)]
    with np.errstate(over="ignore"):  # what does not fit becomes infinite, which sets look for
        if conversion.scale:
            values = values * np.array(conversion.scale) + np.array(conversion.offset)
        return np.ascontiguousarray(values, signal.dtype)


def _from_parquet(
    path: str, start: int, count: int | None, signals: Mapping[str, ParquetSignal]
) -> dict[str, NDArray[Any]]:
    from robo_assets.formats import parquet

    names = [column for signal in signals.values() for column in signal.columns]
    table = parquet.read_rows(path, names, start, None if count is None else start + count)
    return {
        name: parquet.vector(table, signal.columns[0], path)
        if signal.is_clock
        else parquet.side_by_side(table, signal.columns, path, signal.dtype)
        for name, signal in signals.items()
    }


def _from_hdf5(signal: Hdf5Signal, rows: slice) -> NDArray[Any]:
    from robo_assets.formats import hdf5

    parts = []
    with hdf5.open_hdf5(signal.path) as file:
        for name in signal.datasets:
            if (part := hdf5.array_at(signal.path, file, name)) is None:
                raise _absent(signal.path, name)
            parts.append(part.reshape(len(part), -1)[rows])
    shortest = min(map(len, parts))
    values = np.hstack([part[:shortest] for part in parts])
    with np.errstate(over="ignore"):  # what does not fit becomes infinite, which sources look for
        return np.ascontiguousarray(
            values[:, list(signal.order)] if signal.order else values, signal.dtype
        )


def _from_csv(signal: CsvSignal) -> NDArray[np.float32]:
    """A cell that holds no number is NaN. The source has reported on the table itself."""
    values, decimals, skipped = array("f"), Decimals(signal.path), len(signal.other_columns)
    with open_table(signal.path, signal.other_columns, [], optional=signal.names) as table:
        present = table.columns[skipped:]
        absent = [name for name in signal.names if name not in present]
        if absent and not (signal.filled and present):
            raise _absent(signal.path, absent[0])
        for line, cells in islice(table, 0, None, signal.stride):
            values.fromlist(decimals.read(line, cells[skipped:]))
    decimals.check()
    logged = np.frombuffer(values, np.float32).reshape(-1, len(present))
    return fill_columns(logged, present, signal.names) if signal.filled else logged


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


def _from_pt(signal: PtSignal) -> NDArray[Any]:
    from robo_assets.formats.pt.tensors import read_pt

    with reading(signal.path):
        content = read_pt(signal.path)
    if not isinstance(content, dict) or signal.key not in content:
        raise _absent(signal.path, signal.key)
    values: NDArray[Any] = content[signal.key]
    return values.reshape(len(values), -1)


def _absent(path: str, name: str) -> BadInput:
    return BadInput("signal_missing", path, f"It has no {name!r}.", "Copy the file again.")
