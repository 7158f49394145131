"""The fields of an episode that mark ranges of it, moved to the rows that a set takes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Fields = dict[str, Any]

# lerobot has lists side by side, as `sparse_subtask_start_frames`. Others have a list of tables.
_STARTS = re.compile(r"(.*)start_frames")
_TABLE_KEYS = ("start_frame", "end_frame")


@dataclass(frozen=True)
class Rows:
    """Those that a set takes of an episode."""

    steps: Sequence[int]  # each row's
    recorded_steps: int
    recorded_fps: float
    fps: float

    def moved(self, ranges: Sequence[tuple[int, int]]) -> dict[int, tuple[int, int]]:
        """By their places, the ranges that still have a row. Each keeps its kind of end."""
        starts = {start for start, _ in ranges}
        leave_end_out = any(
            end == self.recorded_steps or (end in starts and end > start) for start, end in ranges
        )
        moved = {}
        for place, (start, end) in enumerate(ranges):
            first = bisect_left(self.steps, start)
            stop = (bisect_left if leave_end_out else bisect_right)(self.steps, end)
            if first < stop:
                moved[place] = first, stop if leave_end_out else stop - 1
        return moved

    def seconds(self, recorded: float) -> float:
        elapsed = recorded - self.steps[0] / self.recorded_fps
        return min(max(elapsed, 0.0), len(self.steps) / self.fps)


def moved_ranges(fields: Mapping[str, Any], rows: Rows) -> Fields:
    """Those of the fields that mark ranges in a known form, as they are among the rows."""
    moved: Fields = {}
    for name, value in fields.items():
        if named := _STARTS.fullmatch(name):
            moved |= _side_by_side(fields, named[1], rows)
        elif (tables := _tables(value, rows)) is not None:
            moved[name] = tables
    return moved


def _side_by_side(fields: Mapping[str, Any], prefix: str, rows: Rows) -> Fields:
    starts, ends = fields[f"{prefix}start_frames"], fields.get(f"{prefix}end_frames")
    if not (_are_numbers(starts) and _are_numbers(ends) and ends and len(starts) == len(ends)):
        return {}
    ranges = rows.moved(list(zip(starts, ends, strict=True)))
    moved = {
        name: [value[place] for place in ranges]
        for name, value in fields.items()
        if name.startswith(prefix) and isinstance(value, list) and len(value) == len(starts)
        if prefix or name in ("names", "start_times", "end_times")
    }
    for name in (f"{prefix}start_times", f"{prefix}end_times"):
        if _are_numbers(moved.get(name)):
            moved[name] = list(map(rows.seconds, moved[name]))
    moved[f"{prefix}start_frames"] = [start for start, _ in ranges.values()]
    moved[f"{prefix}end_frames"] = [end for _, end in ranges.values()]
    return moved


def _tables(value: Any, rows: Rows) -> list[Fields] | None:
    if not (isinstance(value, list) and value and all(isinstance(one, dict) for one in value)):
        return None
    ranges = [tuple(map(table.get, _TABLE_KEYS)) for table in value]
    if not all(_are_numbers(list(ends)) for ends in ranges):
        return None
    return [
        value[place] | dict(zip(_TABLE_KEYS, ends, strict=True))
        for place, ends in rows.moved(ranges).items()
    ]


def _are_numbers(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(one, int | float) for one in values)
