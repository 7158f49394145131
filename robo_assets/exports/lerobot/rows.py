"""The unit of some episodes' rows: their signals, without the numbers that place them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from robo_assets.core.plan import JobResult
from robo_assets.exports.clock import clock_distance
from robo_assets.exports.steps import Columns, Signals
from robo_assets.formats.parquet import side_by_side
from robo_assets.sets.index import feature_key

ROWS = "rows"
_IMAGES_TOGETHER = 64  # a reader unpacks a whole row group for any of its rows


@dataclass(frozen=True)
class WriteRows:
    """A row group for each episode. Its data is each one's worst distance from an even clock."""

    signals: Signals

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        tables, distances = [], []
        for columns, seconds in self.signals.read():
            tables.append(as_table(columns))
            distances.append(clock_distance(seconds, self.signals.fps))
        write_tables(folder / ROWS, tables)
        return JobResult(distances)


def as_table(columns: Columns, axes: Mapping[str, Sequence[int]] | None = None) -> pa.Table:
    """As LeRobot stores them: a vector of one number is that number. `axes` are the tensors'."""
    arrays = {}
    for name, values in columns.items():
        array, dim = _as_array(values.ravel()), values.size // len(values)
        if axes and name in axes:
            for side in reversed(axes[name]):
                array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, side), array)
        elif dim > 1:
            array = pa.FixedSizeListArray.from_arrays(array, dim)
        arrays[name] = array
    return pa.table(arrays)


def with_images(table: pa.Table, images: Mapping[str, pa.ChunkedArray]) -> pa.Table:
    """lerobot 0.3.3 knows them for pictures only by the metadata of the `datasets` library."""
    for key, column in images.items():
        table = table.append_column(key, column)
    declared = {"info": {"features": {key: {"_type": "Image"} for key in images}}}
    return table.replace_schema_metadata({"huggingface": json.dumps(declared)}) if images else table


def _as_array(values: NDArray[Any]) -> pa.Array:
    if values.dtype.kind not in "fiu" or not values.dtype.isnative:
        return pa.array(values, pa.string() if values.dtype == object else None)
    # `pa.array` would import pandas into every worker.
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def write_tables(path: Path, tables: Sequence[pa.Table]) -> None:
    """A row group for each, or for every few of its rows if they hold pictures."""
    with open(path, "wb") as file, pq.ParquetWriter(file, tables[0].schema) as writer:
        for table in tables:
            has_images = any(map(pa.types.is_struct, table.schema.types))
            writer.write_table(table, row_group_size=_IMAGES_TOGETHER if has_images else len(table))


def read_episodes(paths: Sequence[Path], dtypes: Mapping[str, str]) -> Iterator[Columns]:
    for path in paths:
        with open(path, "rb") as source, pq.ParquetFile(source) as file:
            for number in range(file.num_row_groups):
                table = file.read_row_group(number, use_threads=False)
                keys = {feature_key(name): dtype for name, dtype in dtypes.items()}
                yield {key: side_by_side(table, [key], path, keys[key]) for key in keys}
