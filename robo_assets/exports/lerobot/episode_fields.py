"""An episode's own fields, as columns of the list of episodes."""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from robo_assets.episode.record import EXTRA
from robo_assets.formats.lerobot.lists import is_defined


def entry_fields(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Under names that LeRobot does not use itself."""
    return {EXTRA * is_defined(name) + name: value for name, value in metadata.items()}


def field_columns(fields: Sequence[Mapping[str, Any]]) -> tuple[dict[str, pa.Array], list[str]]:
    """With a null for an episode that lacks one. Also names those that had to become JSON text."""
    columns, as_json = {}, []
    for name in dict.fromkeys(name for own in fields for name in own):
        values = [own.get(name) for own in fields]
        if (column := _as_they_are(values)) is None:
            column = pa.array([None if value is None else json.dumps(value) for value in values])
            as_json.append(name)
        columns[name] = column
    return columns, as_json


def _as_they_are(values: list[Any]) -> pa.Array | None:
    """None if no one type of Parquet's holds them, as for tables with different keys."""
    with suppress(pa.ArrowException, OverflowError):
        column = pa.array(values)
        pq.write_table(pa.table({"field": column[:1]}), io.BytesIO())
        if column.to_pylist() == values:
            return column
    return None
