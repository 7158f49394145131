"""What each column of an episode's rows holds, or why no stream can hold it."""

import json
import math
import re
from collections.abc import Container
from pathlib import Path

import numpy as np
import pyarrow as pa

from robo_assets.core.errors import BadInput
from robo_assets.episode import left_out
from robo_assets.formats.lerobot.keys import BOOKKEEPING, LANGUAGE
from robo_assets.formats.lerobot.language import language_rows
from robo_assets.formats.parquet import column_dtype, flattened, side_by_side
from robo_assets.sources.lerobot.check_records import StoredColumn

# The columns whose numbers point into a list of the dataset's, by that list's name.
_POINTERS = {
    "subtasks": re.compile(r"subtask_index"),
    "tasks_high_level": re.compile(r"task_index_high_level"),
    "tasks": re.compile(r"(?!.*subtask).*task_index.*|(coarse_)?quality_index"),  # Galaxea's
}
_GR00T_ANNOTATIONS = re.compile(
    r"annotation\.human\.(.*task_(description|name)|validity|(coarse|fine)_action)"
    r"|annotation\.language\.language_instruction(_\d+)?"
)
_MOST_AXES = 5  # in lerobot


def stored_columns(table: pa.Table, path: Path, annotations: Container[str]) -> list[StoredColumn]:
    """`annotations` are the columns that modality.json lists as such."""
    stored = []
    for name in (name for name in table.column_names if name not in BOOKKEEPING):
        try:
            stored.append(_stored(table, name, path, annotations))
        except (BadInput, ValueError):
            stored.append(StoredColumn(name, None, reason=left_out.UNFIT_TYPE))
    return stored


def _stored(table: pa.Table, name: str, path: Path, annotations: Container[str]) -> StoredColumn:
    if name in LANGUAGE:
        lists = map(json.loads, set(language_rows(table, name, path).flat))
        cameras = {entry["camera"] for entries in lists for entry in entries}
        return StoredColumn(name, "string", 1, cameras=sorted(filter(None, cameras)))
    dtype, (_, shape) = column_dtype(table, name), flattened(table, name, path)
    if not dtype or len(shape) > (1 if dtype == "string" else _MOST_AXES):
        return StoredColumn(name, None, reason=left_out.UNFIT_TYPE)
    values = side_by_side(table, [name], path, dtype)
    column = StoredColumn(name, dtype, math.prod(shape), shape if len(shape) > 1 else ())
    if dtype == "string" and left_out.holds_private_path(set(values.flat)):
        return StoredColumn(name, dtype, column.dim, reason=left_out.PRIVATE_PATH)
    text_list = "tasks" if name in annotations else _usual_list(name, dtype)
    # Some writers store every number as a double.
    if text_list and dtype not in ("string", "bool") and (values == np.rint(values)).all():
        numbers = np.unique(values)
        whole = numbers.astype(np.int64).tolist()
        return StoredColumn(name, "int64", column.dim, text_list=text_list, numbers=whole)
    return column


def _usual_list(name: str, dtype: str) -> str:
    """The list that a column of this name points into, if any."""
    if _GR00T_ANNOTATIONS.fullmatch(name) and "int" in dtype:
        return "tasks"
    return next((own for own, names in _POINTERS.items() if names.fullmatch(name)), "")
