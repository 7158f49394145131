"""Writers for the values that users' own assets return. An iterator is written as it comes."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def write_pt_value(path: Path, value: Any) -> None:
    """A tensor or array, or a dict of them."""
    import numpy as np
    import torch

    def tensors(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {name: tensors(inner) for name, inner in part.items()}
        if isinstance(part, torch.Tensor):  # a copy, as a view would be saved with all of its base
            return part.detach().to("cpu", copy=True)
        return torch.from_numpy(np.array(part, order="C"))

    with open(path, "wb") as file:
        torch.save(tensors(value), file)


def write_hdf5_value(path: Path, value: Any) -> None:
    """A dict of arrays and of such dicts, or an iterator of (name, array or dict)."""
    from robo_assets.formats.hdf5 import create_hdf5

    def fill(group: Any, items: Any) -> None:
        for name, item in items.items() if isinstance(items, Mapping) else items:
            if isinstance(item, Mapping):
                fill(group.require_group(name), item)
            else:
                group.create_dataset(name, data=item)

    with create_hdf5(path) as file:
        fill(file, value)


def write_parquet_value(path: Path, value: Any) -> None:
    """An Arrow table, a data frame or a dict of columns, or an iterator of them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = map(pa.table, value if isinstance(value, Iterator) else [value])
    first = next(tables, pa.table({}))
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def write_json_value(path: Path, value: Any) -> None:
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file, indent=1)
