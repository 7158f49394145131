"""Parquet files: chosen rows and columns, as arrays, with a clear error for a bad file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile  # noqa: TID251

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.core.names import some
from robo_assets.storage import open_file
from robo_assets.storage.files import check_file, reading

MAX_ROWS = 20_000_000

_MAGIC = b"PAR1"
_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
_COPY_AGAIN = "Copy the file again."
_MEND = "Write the file again with that column mended."


@contextmanager
def open_parquet(path: AnyPath) -> Iterator[ParquetFile]:
    """Errors in reading it, within the block too, become BadInput unless the disk is at fault."""
    head = check_file(path)
    with reading(path), open_file(path) as source:
        try:
            file = ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
            if file.metadata.num_rows > MAX_ROWS:
                cause = f"It has {file.metadata.num_rows:,} rows; the limit is {MAX_ROWS:,}."
                raise BadInput("parquet_too_large", path, cause, "Split it into smaller files.")
            yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as failure:
            # Arrow reports damage as an OSError too, but with no errno.
            if isinstance(failure, MemoryError) or getattr(failure, "errno", None):
                raise
            source.seek(max(0, source.seek(0, 2) - len(_MAGIC)))
            if not head.startswith(_MAGIC):
                cause = "This is not a Parquet file."
            elif source.read() != _MAGIC:
                cause = "The file is cut off, or its writer never closed it: it has no footer."
            else:
                cause = f"The file is damaged ({' '.join(str(failure).split())[:120]})."
            raise BadInput("parquet_unreadable", path, cause, _COPY_AGAIN) from None


def column_names(path: AnyPath) -> list[str]:
    with open_parquet(path) as file:
        return list(file.schema_arrow.names)


def read_rows(
    path: AnyPath,
    columns: Sequence[str],
    start: int = 0,
    stop: int | None = None,
    *,
    optional: Sequence[str] = (),
) -> pa.Table:
    """Rows `start` to `stop`, from only the row groups that hold them."""
    with open_parquet(path) as file:
        present = (name for name in optional if name in file.schema_arrow.names)
        names = list(dict.fromkeys([*columns, *present]))
        stop = file.metadata.num_rows if stop is None else stop
        groups, first = _row_groups(path, file, names, start, stop)
        table = file.read_row_groups(groups, names, use_threads=False)
        table.validate(full=True)  # text that is not UTF-8 would otherwise fail in the caller
        table = table.slice(start - first, stop - start)
        if len(table) != stop - start:
            raise pa.ArrowInvalid("it has fewer rows than its footer counts")
        return table


def iter_images(path: AnyPath, column: str, start: int, stop: int) -> Iterator[bytes | None]:
    """As `image_bytes`, holding only a few images at a time."""
    with open_parquet(path) as file:
        groups, row = _row_groups(path, file, [column], start, stop)
        for batch in file.iter_batches(16, groups, [column], use_threads=False):
            if row >= stop:
                return
            yield from image_bytes(batch.slice(0, stop - row).slice(max(0, start - row)), column)
            row += len(batch)
        if row < stop:
            raise pa.ArrowInvalid("it has fewer rows than its footer counts")


def image_bytes(table: pa.Table, column: str) -> list[bytes | None]:
    """The encoded images of a column of `{bytes, path}` or of bytes; None where a cell has none."""
    cells = (c.get("bytes") if isinstance(c, dict) else c for c in table[column].to_pylist())
    return [cell if isinstance(cell, bytes) else None for cell in cells]


def matrix(table: pa.Table, column: str, path: AnyPath) -> NDArray[np.float32]:
    """(rows, D), from a column of numbers or of equally long lists. A blank number is NaN."""
    with np.errstate(over="ignore"):
        return _numbers(table, column, path).astype(np.float32, copy=False)


def column_dtype(table: pa.Table, column: str) -> str | None:
    """Of a column of numbers, truth values or text, in lists or not. None for any other."""
    kind = table.schema.field(column).type
    kind = getattr(kind, "storage_type", kind)
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return "string"
    if pa.types.is_floating(kind):
        return "float64" if kind.bit_width == 64 else "float32"
    return str(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


def side_by_side(
    table: pa.Table, columns: Sequence[str], path: AnyPath, dtype: str = "float32"
) -> NDArray[Any]:
    """As `matrix`, of several columns. It is a copy, which keeps no row group in memory."""
    if dtype == "float32":
        return np.hstack([matrix(table, column, path) for column in columns])
    flat = [flattened(table, column, path)[0] for column in columns]
    if not dtype.startswith(("float", "string")) and any(cells.null_count for cells in flat):
        raise BadInput("column_invalid", path, f"Column {columns[0]!r} has blanks.", _MEND)
    if dtype in ("string", "bool"):
        values = np.hstack(
            [np.array(one.to_pylist(), object).reshape(len(table), -1) for one in flat]
        )
        return values if dtype == "string" else values.astype(bool)
    return np.hstack([_numbers(table, column, path).astype(dtype) for column in columns])


def vector(table: pa.Table, column: str, path: AnyPath) -> NDArray[np.float64]:
    """(rows,), from a column with one number in each row. A blank is NaN."""
    values = _numbers(table, column, path)
    if values.shape[1] != 1:
        cause = f"Column {column!r} has {values.shape[1]} numbers in a row, where one belongs."
        raise BadInput("column_invalid", path, cause, _MEND)
    return values[:, 0].astype(np.float64)


def integers(table: pa.Table, column: str, path: AnyPath) -> NDArray[np.int64]:
    """As `vector`, for whole numbers, which some writers store as doubles."""
    values = vector(table, column, path)
    whole = (np.abs(values) < 2**53) & (values == np.rint(values))
    if not whole.all():
        cause = f"Column {column!r} holds {values[~whole][0]}, where a whole number belongs."
        raise BadInput("column_invalid", path, cause, _MEND)
    return values.astype(np.int64)


def flattened(table: pa.Table, column: str, path: AnyPath) -> tuple[pa.Array, tuple[int, ...]]:
    """All of a column's values, and the shape that each row's lists give them."""
    cells, shape = table[column].combine_chunks(), []
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    while len(cells) and isinstance(cells, _LISTS):
        if cells.null_count:
            cause = f"Column {column!r} is blank in {cells.null_count:,} of {len(cells):,} rows."
            raise BadInput("column_invalid", path, cause, _MEND)
        width, widest = pc.min_max(pc.list_value_length(cells)).as_py().values()
        if width != widest or not width:
            cause = f"The rows of column {column!r} have from {width} to {widest} numbers."
            raise BadInput("column_invalid", path, cause, _MEND)
        cells = cells.flatten()
        shape.append(width)
    return cells, tuple(shape) or (1,)


def _numbers(table: pa.Table, column: str, path: AnyPath) -> NDArray[Any]:
    cells, _ = flattened(table, column, path)
    if len(cells) and not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        cause = f"Column {column!r} holds {cells.type}, where numbers belong."
        raise BadInput("column_invalid", path, cause, _MEND)
    if not len(cells):
        return np.empty((0, 1))
    # DLPack, because `to_numpy` imports pandas into every worker.
    values = np.array(cells.to_pylist(), float) if cells.null_count else np.from_dlpack(cells)
    return values.reshape(len(table), -1)


def _row_groups(
    path: AnyPath, file: ParquetFile, columns: Sequence[str], start: int, stop: int
) -> tuple[list[int], int]:
    """The row groups that hold these rows, and the row at which the first of them starts."""
    present = file.schema_arrow.names
    for name in columns:
        if name not in present:
            cause = f"It has no column {name!r}, only {some(present, 12)}."
            raise BadInput("column_absent", path, cause, "Write the file again with that column.")
        if present.count(name) > 1:
            raise BadInput("column_invalid", path, f"It has column {name!r} twice.", _MEND)
    metadata = file.metadata
    if stop > metadata.num_rows:
        cause = f"It has {metadata.num_rows:,} rows, but {stop:,} are needed."
        raise BadInput("parquet_unreadable", path, cause, _COPY_AGAIN)
    # Never ask a row group for its columns: on a damaged footer, Arrow then aborts the process.
    groups, first, row = [], 0, 0
    for number in range(metadata.num_row_groups):
        if row >= stop:
            break
        row += metadata.row_group(number).num_rows
        if row <= start:
            first = row
        else:
            groups.append(number)
    return groups, first
