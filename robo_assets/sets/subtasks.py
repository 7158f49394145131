"""The subtasks that edits mark, as columns. Exports and the loader all get them here."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.lerobot.keys import LANGUAGE, NO_LANGUAGE, PERSISTENT, SUBTASK
from robo_assets.sets.index import Feature, Member

Rows = Mapping[str, NDArray[Any]]

_STYLE = "subtask"  # of lerobot's language
_ENTRY = {"role": "assistant", "style": _STYLE, "camera": None, "tool_calls": None}


def with_subtask_features(features: Mapping[str, Feature]) -> dict[str, Feature]:
    """A recorded column of the same name is kept, and the marks are laid over it."""
    added = {name: Feature("string", 1) for name in LANGUAGE}
    added[SUBTASK] = Feature("string", 1, text_list="tasks")
    return {**features, **{name: one for name, one in added.items() if name not in features}}


def subtask_rows(member: Member, rows: Rows) -> dict[str, NDArray[Any]]:
    """The columns that the marks change or add. `rows` are the member's own."""
    if (subtasks := member.subtasks) is None:
        return {}
    steps = np.asarray(member.source_steps)
    marked: NDArray[Any] = np.full(len(steps), None, object)
    for mark in subtasks.marks:
        marked[(steps >= mark.first_step) & (steps < mark.end_step)] = mark.text
    recorded = rows[SUBTASK][:, 0] if SUBTASK in rows else [""] * len(steps)
    columns = {SUBTASK: _laid_over(marked, recorded)}
    if any(marked):
        clock = (np.arange(len(steps)) / subtasks.fps).astype(np.float32)
        stored = rows[PERSISTENT][:, 0] if PERSISTENT in rows else [NO_LANGUAGE] * len(steps)
        changed = {text: _with_marks(json.loads(text), marked, clock) for text in set(stored)}
        columns[PERSISTENT] = [changed[text] for text in stored]
    return {name: np.array(texts, object)[:, None] for name, texts in columns.items()}


def _laid_over(marked: NDArray[Any], recorded: Sequence[Any] | NDArray[Any]) -> list[Any]:
    return [mark or text for mark, text in zip(marked, recorded, strict=True)]


def _with_marks(entries: list[dict[str, Any]], marked: NDArray[Any], clock: NDArray[Any]) -> str:
    """An entry holds until the next, so one without a text ends a subtask that none follows."""
    active: list[dict[str, Any] | None] = [None] * len(clock)
    recorded = [entry for entry in entries if entry["style"] == _STYLE]
    for entry in sorted(recorded, key=lambda entry: entry["timestamp"]):
        first = int(np.searchsorted(clock, np.float32(entry["timestamp"])))
        active[first:] = [entry] * (len(clock) - first)
    marks = np.array([text and _ENTRY | {"content": text} for text in marked], object)
    kept = [entry for entry in entries if entry["style"] != _STYLE]
    for entry, run in groupby(enumerate(_laid_over(marks, active)), lambda pair: pair[1]):
        row, _ = next(run)
        if entry or row:
            kept.append((entry or _ENTRY | {"content": ""}) | {"timestamp": float(clock[row])})
    return json.dumps(kept)
