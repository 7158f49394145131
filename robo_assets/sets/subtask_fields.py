"""The fields of an episode that mark ranges of it, moved to the rows that a set takes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Fields = dict[str, Any]

# lerobot has lists side by side, as `sparse_subtask_start_frames`. Others have a list of tables.
_STARTS = re.compile(r"(.*)start_frames")
_LISTS = ("names", "start_frames", "end_frames", "start_times", "end_times")
_TABLE_KEYS = ("start_frame", "end_frame")
_TABLE_TIMES = ("start_time", "end_time")

_COUNTS_STEPS = re.compile(
    r"(?<![a-z])(\w*frames?|steps?|timesteps?|times?|timestamps?|durations?|starts?|ends?|"
    r"len|length|fps|hz|freq|frequency|rate|dt|initial|index|indexes|indices|idxs?|"
    r"segments?|spans?|intervals?|boundary|boundaries|seconds?|secs?)(?![a-z])"
)
# These number other things than steps.
_IDS = re.compile(
    r"(?<![a-z])(episode|ep|demo|traj|trajectory|trial|run|session|dataset|chunk|file|task|"
    r"subtask|skill|quality|scene|env|layout|object|robot|camera|operator|seed)"
    r"[_. ]?(index|indexes|indices|idxs?)(?![a-z])"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Rows:
    """Those that a set takes of an episode."""

    steps: Sequence[int]  # each row's
    recorded_steps: int
    recorded_fps: float
    fps: float

    def moved(self, ranges: Sequence[tuple[int, int]]) -> dict[int, tuple[int, int]]:
        """By their places, the ranges that still have a row. Each keeps its kind of end."""
        is_end_out, moved = leave_end_out(ranges, self.recorded_steps), {}
        for place, (start, end) in enumerate(ranges):
            first = bisect_left(self.steps, start)
            stop = (bisect_left if is_end_out else bisect_right)(self.steps, end)
            if first < stop:
                moved[place] = first, stop if is_end_out else stop - 1
        return moved

    def seconds(self, recorded: float) -> float:
        elapsed = recorded - self.steps[0] / self.recorded_fps
        return min(max(elapsed, 0.0), len(self.steps) / self.fps)


def leave_end_out(ranges: Sequence[tuple[int, int]], num_steps: int) -> bool:
    """Whether a range ends before its `end`. Recorders differ, and do not say."""
    starts = {start for start, _ in ranges}
    return any(end == num_steps or (end in starts and end > start) for start, end in ranges)


def may_count_steps(name: str, value: Any, num_steps: int) -> bool:
    """Whether a cut or a lower rate may make it untrue, to judge by its name and its shape."""
    if isinstance(value, str | bool | None) or value == []:
        return False
    if isinstance(value, dict):
        return any(may_count_steps(f"{name} {key}", one, num_steps) for key, one in value.items())
    if isinstance(value, list):
        # Some recorders also keep a value from before the first step, or none for the last.
        if len(value) > 1 and abs(len(value) - num_steps) <= 1:
            return True
        if all(_is_range(one, num_steps) for one in value):
            return True
        if any(isinstance(one, dict) for one in value):
            return any(may_count_steps(name, one, num_steps) for one in value)
    return _speaks_of_steps(name)


def _speaks_of_steps(name: str) -> bool:
    words = _CAMEL_HUMP.sub("_", name).lower()
    return bool(_COUNTS_STEPS.search(_IDS.sub("", words)))


def _is_range(value: Any, num_steps: int) -> bool:
    is_pair = isinstance(value, list) and [type(one) for one in value] == [int, int]
    return is_pair and 0 <= value[0] <= value[1] <= num_steps


def is_by_step(name: str, value: Any, num_steps: int) -> bool:
    """Whether it has a value for each step, and those values count no steps themselves."""
    if not (isinstance(value, list) and len(value) == num_steps):
        return False
    return not any(may_count_steps(name, one, num_steps) for one in value)


def lists_side_by_side(fields: Mapping[str, Any]) -> dict[str, list[str]]:
    """The names of the lists that describe the same ranges, by the prefix that they share."""
    prefixes = [named[1] for name in fields if (named := _STARTS.fullmatch(name))]
    groups: dict[str, list[str]] = {prefix: [] for prefix in prefixes}
    for name, value in fields.items():
        prefix = max(filter(name.startswith, prefixes), key=len, default=None)
        if prefix is None or not isinstance(value, list):
            continue
        starts = fields[f"{prefix}start_frames"]
        is_as_long = isinstance(starts, list) and len(value) == len(starts)
        if name.removeprefix(prefix) in _LISTS or (prefix and is_as_long):
            groups[prefix].append(name)
    return groups


def moved_ranges(fields: Mapping[str, Any], rows: Rows) -> Fields:
    """Those of the fields that mark ranges in a known form, as they are among the rows."""
    moved: Fields = {}
    for name, value in fields.items():
        if (tables := _tables(value, rows)) is not None:
            moved[name] = tables
    for prefix, names in lists_side_by_side(fields).items():
        lists = {name.removeprefix(prefix): fields[name] for name in names}
        moved |= {prefix + key: own for key, own in _side_by_side(lists, rows).items()}
    return moved


def _side_by_side(lists: Mapping[str, list[Any]], rows: Rows) -> Fields:
    """All of them, or none."""
    if len(set(map(len, lists.values()))) != 1:
        return {}
    singular = {key: key.removesuffix("s") if key in _LISTS else key for key in lists}
    tables = [
        dict(zip(singular.values(), values, strict=True))
        for values in zip(*lists.values(), strict=True)
    ]
    if (moved := _tables(tables, rows)) is None:
        return {}
    return {key: [table[singular[key]] for table in moved] for key in lists}


def _tables(value: Any, rows: Rows) -> list[Fields] | None:
    if not (isinstance(value, list) and all(_can_move(table, rows) for table in value)):
        return None
    ranges = [tuple(map(table.get, _TABLE_KEYS)) for table in value]
    moved = []
    for place, ends in rows.moved(ranges).items():
        table = value[place]
        times = {
            key: rows.seconds(table[key]) for key in _TABLE_TIMES if table.get(key) is not None
        }
        moved.append(table | dict(zip(_TABLE_KEYS, ends, strict=True)) | times)
    return moved


def _can_move(table: Any, rows: Rows) -> bool:
    """Whether it marks a range, and has nothing else that may count steps."""
    if not isinstance(table, dict):
        return False
    known = [*_TABLE_KEYS, *(key for key in _TABLE_TIMES if table.get(key) is not None)]
    others = {key: value for key, value in table.items() if key not in known}
    are_numbers = all(isinstance(table.get(key), int | float) for key in known)
    return are_numbers and not may_count_steps("", others, rows.recorded_steps)
