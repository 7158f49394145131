"""lerobot's two language columns. Each row holds a list of entries, which we carry as JSON."""

import json
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.lerobot.keys import PERSISTENT


class _Event(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    role: str
    content: str | None = None
    style: str | None = None
    camera: str | None = None  # its feature's key
    tool_calls: list[Any] | None = None


class _Persistent(_Event, kw_only=True):
    timestamp: float


def language_rows(table: pa.Table, column: str, path: AnyPath) -> NDArray[Any]:
    """(rows, 1) of JSON texts. A v2.1 export holds these texts in place of the lists."""
    kind: Any = list[_Persistent] if column == PERSISTENT else list[_Event]
    texts: list[str] = []
    earlier = None
    for cell in table[column].to_pylist():
        if texts and cell == earlier:
            texts.append(texts[-1])
            continue
        earlier = cell
        try:
            entries = msgspec.json.decode(cell) if isinstance(cell, str) else cell
            texts.append(json.dumps(msgspec.to_builtins(msgspec.convert(entries or [], kind))))
        except msgspec.DecodeError as failure:
            cause = f"Column {column!r} is not as lerobot writes it: {failure}."
            raise BadInput("column_invalid", path, cause, "Annotate the dataset again.") from None
    return np.array(texts, object)[:, None]


def language_array(column: str, texts: NDArray[Any]) -> pa.Array:
    """What `language_rows` gave, as lerobot stores it."""
    fields = [(name, pa.string()) for name in ("role", "content", "style")]
    if column == PERSISTENT:
        fields.append(("timestamp", pa.float32()))
    fields += [("camera", pa.string()), ("tool_calls", pa.list_(pa.string()))]
    rows: list[str] = texts.ravel().tolist()
    lists = {text: list(map(_with_calls_as_text, json.loads(text))) for text in set(rows)}
    return pa.array([lists[text] for text in rows], pa.list_(pa.struct(fields)))


def _with_calls_as_text(entry: dict[str, Any]) -> dict[str, Any]:
    calls = entry["tool_calls"]
    texts = calls and [call if isinstance(call, str) else json.dumps(call) for call in calls]
    return entry | {"tool_calls": texts}
