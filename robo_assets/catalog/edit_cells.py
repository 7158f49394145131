"""How edits.csv spells ranges, labels and subtasks in its cells. Reading raises ValueError."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from robo_assets.core.edit import Ends, Subtask, range_text

_STEP = re.compile(r"([0-9]{1,12})(\.0+)?")
_LABEL = re.compile(r"\s*(\w[\w.-]*)\s*=\s*(.*?)\s*")
_SUBTASK = re.compile(
    r"(?P<first>[0-9]{0,12}):(?P<end>[0-9]{1,12})\s+"
    r'(?:"(?P<quoted>(?:[^"]|"")*)"\s*|(?P<bare>[^;]*))(?:;|$)'
)
_RANGE_IN_TEXT = re.compile(r"[0-9]:[0-9]*\s")  # more likely a forgotten semicolon than a text
_SUBTASKS_ALLOWED = (
    "Write FROM:TO TEXT with both ends, as in `0:20 reach; 20:45 grasp the cup`, and put a text "
    "that holds a semicolon or a range in double quotes. If the column `subtasks` holds notes of "
    "your own, rename it."
)


def read_ranges(keep_from: str, keep_to: str) -> tuple[Ends, ...]:
    firsts, ends = keep_from.split(";"), keep_to.split(";")
    if len(firsts) != len(ends):
        raise ValueError(
            f"keep_from is {keep_from!r:.60} and keep_to is {keep_to!r:.60}, but each range needs "
            "a place in both, as in '0; 40' and '20; 60'. '20;' leaves the last end open."
        )
    kept = [(_step(first), _step(end)) for first, end in zip(firsts, ends, strict=True)]
    return in_order(pair for pair in kept if pair != (None, None))


def in_order(kept: Iterable[Ends]) -> tuple[Ends, ...]:
    return tuple(sorted(kept, key=lambda ends: ends[0] or 0))


def range_cells(kept: Sequence[Ends]) -> list[str]:
    """keep_from and keep_to."""
    columns = [first for first, _ in kept], [end for _, end in kept]
    return [
        "; ".join("" if step is None else str(step) for step in steps).strip() for steps in columns
    ]


def _step(typed: str) -> int | None:
    typed = typed.strip()
    if whole := _STEP.fullmatch(typed):
        return int(whole[1])
    if typed:
        raise ValueError(
            f"{typed!r:.60} is not a step. Steps are whole numbers from 0, and those of several "
            "ranges have semicolons between them."
        )
    return None


def parse_labels(typed: Iterable[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for label in typed:
        if not (found := _LABEL.fullmatch(label)):
            raise ValueError(f"The label {label!r} is not KEY=VALUE, with a word as its key.")
        if labels.setdefault(found[1], found[2]) != found[2]:
            raise ValueError(f"The label {found[1]} has two values.")
    return labels


def read_labels(cell: str) -> dict[str, str]:
    try:
        typed = next(csv.reader([cell], delimiter=";", skipinitialspace=True))
    except csv.Error as cause:
        raise ValueError(str(cause)) from None
    return {key: value for key, value in parse_labels(filter(str.strip, typed)).items() if value}


def labels_cell(labels: Mapping[str, str]) -> str:
    text = io.StringIO()
    pairs = (f"{key}={value}" for key, value in sorted(labels.items()) if value)
    csv.writer(text, delimiter=";", lineterminator="").writerow(pairs)
    return text.getvalue()


def read_subtasks(cell: str) -> tuple[Subtask, ...]:
    subtasks, rest = [], cell
    while rest := rest.strip().lstrip("; "):
        found = _SUBTASK.match(rest)
        text = _text_of(found) if found else ""
        if not found or not text:
            raise ValueError(f"{rest!r:.60} is not a subtask. {_SUBTASKS_ALLOWED}")
        subtasks.append(Subtask(int(found["first"] or 0), int(found["end"]), text))
        rest = rest[found.end() :]
    return tuple(sorted(subtasks))


def _text_of(subtask: re.Match[str]) -> str:
    """Empty if it has none that can be trusted."""
    if subtask["quoted"] is not None:
        return subtask["quoted"].replace('""', '"').strip()
    return "" if _RANGE_IN_TEXT.search(subtask["bare"]) else subtask["bare"].strip()


def subtasks_cell(subtasks: Iterable[Subtask]) -> str:
    return "; ".join(f"{range_text(one.steps)} {_quoted_if_needed(one.text)}" for one in subtasks)


def _quoted_if_needed(text: str) -> str:
    if ";" in text or text.startswith('"') or _RANGE_IN_TEXT.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text
