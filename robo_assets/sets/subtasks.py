"""The marked and the recorded subtasks, as columns. Exports and the loader all get them here."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.edit import Subtask
from robo_assets.formats.lerobot.keys import (
    LANGUAGE,
    NO_LANGUAGE,
    PERSISTENT,
    SUBTASK,
    SUBTASK_STYLE,
)
from robo_assets.sets.index import Feature, Member

Rows = Mapping[str, NDArray[Any]]
Layer = list[Subtask | None]  # for each row

_ENTRY = {"role": "assistant", "style": SUBTASK_STYLE, "camera": None, "tool_calls": None}


def with_subtask_features(features: Mapping[str, Feature]) -> dict[str, Feature]:
    """A recorded column of the same name is kept, and the marks are laid over it."""
    added = {name: Feature("string", 1) for name in LANGUAGE}
    added[SUBTASK] = Feature("string", 1, text_list="tasks")
    return {**features, **{name: one for name, one in added.items() if name not in features}}


def subtask_rows(member: Member, rows: Rows) -> dict[str, NDArray[Any]]:
    """The columns that the subtasks change or add. `rows` are the member's own."""
    if (subtasks := member.subtasks) is None:
        return {}
    steps = np.asarray(member.source_steps)
    marked, recorded = _at_steps(subtasks.marks, steps), _at_steps(subtasks.recorded, steps)
    stored = rows[SUBTASK][:, 0] if SUBTASK in rows else [""] * len(steps)
    texts = _laid_over(_texts(marked), stored, _texts(recorded))
    columns = {SUBTASK: [text or "" for text in texts]}
    if any(marked) or any(recorded):
        clock = (np.arange(len(steps)) / subtasks.fps).astype(np.float32)
        stored = rows[PERSISTENT][:, 0] if PERSISTENT in rows else [NO_LANGUAGE] * len(steps)
        changed = {text: _with_subtasks(text, marked, recorded, clock) for text in set(stored)}
        columns[PERSISTENT] = [changed[text] for text in stored]
    return {name: np.array(texts, object)[:, None] for name, texts in columns.items()}


def _at_steps(subtasks: Sequence[Subtask], steps: NDArray[Any]) -> Layer:
    layer: Layer = [None] * len(steps)
    for subtask in subtasks:
        first, end = np.searchsorted(steps, [subtask.first_step, subtask.end_step])
        layer[first:end] = [subtask] * (end - first)
    return layer


def _texts(layer: Layer) -> list[str | None]:
    return [subtask.text if subtask else None for subtask in layer]


def _laid_over(*layers: Iterable[Any]) -> list[Any]:
    """For each row, what the first layer has that has anything there."""
    return [next(filter(None, row), None) for row in zip(*layers, strict=True)]


def _with_subtasks(language: str, marked: Layer, recorded: Layer, clock: NDArray[Any]) -> str:
    """An entry holds until the next, so one without a text ends a subtask that none follows."""
    entries = json.loads(language)
    own = [entry for entry in entries if entry["style"] == SUBTASK_STYLE]
    if own and not any(marked):
        return language
    active: list[dict[str, Any] | None] = [None] * len(clock)
    for entry in sorted(own, key=lambda entry: entry["timestamp"]):
        first = int(np.searchsorted(clock, np.float32(entry["timestamp"])))
        active[first:] = [entry] * (len(clock) - first)
    kept = [entry for entry in entries if entry["style"] != SUBTASK_STYLE]
    for held, run in groupby(enumerate(_laid_over(marked, active, recorded)), lambda pair: pair[1]):
        row, _ = next(run)
        if held or row:
            text = held.text if isinstance(held, Subtask) else ""
            entry = held if isinstance(held, dict) else _ENTRY | {"content": text}
            kept.append(entry | {"timestamp": float(clock[row])})
    return json.dumps(kept)
