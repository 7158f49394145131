"""The action of each kept tick. No value is made up unless the settings ask for it."""

import json
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import filter as matching
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted, some
from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Locator, Stream
from robo_assets.labs.yor.clocks import open_log
from robo_assets.labs.yor.layout import ACTION_COLUMNS, TICK_COLUMNS
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.readers.csv import CsvColumns
from robo_assets.readers.episode_reader import rows_of

_ROTATIONS = [{f"{side}_ee_target_wxyz_xyz_{i}" for i in range(4)} for side in ("left", "right")]


def action_signal(path: Path, stride: int) -> Stream:
    """The action columns that the log has."""
    with open_log(path, []) as table:  # `read_ticks` reports on the table itself
        names = table.columns[len(TICK_COLUMNS) :]
        if not names:
            count, first = len(ACTION_COLUMNS), ACTION_COLUMNS[0]
            cause = f"It has none of the {count} action columns, such as {first}."
            remedy = _header_remedy(ACTION_COLUMNS, table.other_columns)
            raise BadInput("no_action_columns", path, cause, remedy)
    return Stream(
        name=ACTION,
        data=Locator.of(path, CsvColumns(names, TICK_COLUMNS, stride)),
        shape=(len(ACTION_COLUMNS),),
        names=names,
        control="absolute",
    )


def check_logged(
    signal: Stream, logged: NDArray[np.float32], settings: YorSettings
) -> list[Finding]:
    """Raises BadInput unless the settings allow all that `fill_columns` would make up.

    `logged` has the signal's columns, and is not finite where the log has no value.
    """
    path = Path(signal.path)
    zeroed = {
        name for pattern in settings.zero_columns for name in matching(ACTION_COLUMNS, pattern)
    }
    findings = _absent_columns(path, signal.names, zeroed, settings)
    findings += _blank_cells(signal, logged, zeroed, settings)
    _refuse_zero_rows(signal, logged, zeroed)
    return findings


def _absent_columns(
    path: Path, present: Sequence[str], zeroed: set[str], settings: YorSettings
) -> list[Finding]:
    absent = [name for name in ACTION_COLUMNS if name not in present]
    if not absent:
        return []
    with open_log(path, []) as table:
        remedy = _header_remedy(absent, table.other_columns)
    if needed := [name for name in absent if name not in zeroed]:
        cause = f"It lacks {counted(len(needed), 'action column')}: {some(needed)}."
        line = _zero_line(needed, settings)
        remedy += f" If the robot has no such part, set {line} {under('yor')}."
        raise BadInput("action_column_absent", path, cause, remedy)
    cause = f"Zeros stand in for {counted(len(absent), 'absent column')}: {', '.join(absent)}."
    return [warning("action_column_absent", path, cause, remedy)]


def _header_remedy(absent: Sequence[str], unused: Sequence[str]) -> str:
    for name in absent:
        if close := get_close_matches(name, [other.lower() for other in unused], n=1, cutoff=0.75):
            return f"If the column {close[0]!r} is {name}, rename it."
    return "Check the header against the recorder's."


def _blank_cells(
    signal: Stream, logged: NDArray[np.float32], zeroed: set[str], settings: YorSettings
) -> list[Finding]:
    blank = ~np.isfinite(logged)
    if not blank.any():
        return []
    counts = zip(signal.names, np.count_nonzero(blank, axis=0), strict=True)
    listed = some([f"{name} {count:,}" for name, count in counts if count], shown=6)
    cause = (
        f"Cells that are blank, text or infinite, in {counted(len(logged), 'kept row')}: {listed}."
    )
    lines = []
    follows_a_value = np.logical_or.accumulate(~blank)
    if (blank & follows_a_value).any() and not settings.fill_blanks:
        lines.append("`fill_blanks = true`")
    blank_at_start = list(compress(signal.names, blank[0]))
    if needed := [name for name in blank_at_start if name not in zeroed]:
        lines.append(_zero_line(needed, settings))
    if lines:
        [row] = rows_of(signal, [int(blank.any(axis=1).argmax())])
        remedy = (
            "Mend them, or exclude the episode. If a blank means that the last command holds, or "
            f"0 before the first, set {' and '.join(lines)} {under('yor')}."
        )
        cause += f" The first is in row {row:,}."
        raise BadInput("action_cells_filled", signal.path, cause, remedy).at_row(row)
    cause += " Each repeats the value of the kept row before it, or is 0 at the start."
    remedy = "Mend them, or exclude the episode."
    return [warning("action_cells_filled", signal.path, cause, remedy)]


def _refuse_zero_rows(signal: Stream, logged: NDArray[np.float32], zeroed: set[str]) -> None:
    """No rotation is all zeros, so such a row is a buffer that no command had reached."""
    if not any(rotation <= set(signal.names) - zeroed for rotation in _ROTATIONS):
        return
    if len(steps := np.flatnonzero(~logged.any(axis=1))):
        [row] = rows_of(signal, [int(steps[0])])
        raise BadInput(
            "action_rows_zero",
            signal.path,
            f"Every action is 0 in {counted(len(steps), 'kept row')}, first in row "
            f"{row:,}. No pose has a quaternion of zeros, so no command "
            "was written there.",
            "Delete those rows from a copy of the log and use that, or exclude the episode.",
        ).at_row(row)


def _zero_line(needed: Sequence[str], settings: YorSettings) -> str:
    """The setting with these columns added, and a whole part of the robot as one pattern."""
    patterns = list(settings.zero_columns)
    for name in needed:
        part = f"{name.rstrip('0123456789')}*" if name[-1].isdigit() else name
        patterns.append(part if set(matching(ACTION_COLUMNS, part)) <= set(needed) else name)
    return f"`zero_columns = {json.dumps(list(dict.fromkeys(patterns)))}`"
