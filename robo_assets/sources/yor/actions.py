"""The action of each kept tick."""

from array import array
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted
from robo_assets.formats.cells import Decimals
from robo_assets.sources.yor.clocks import open_log
from robo_assets.sources.yor.layout import ACTION_COLUMNS, TICK_COLUMNS


@dataclass(frozen=True)
class Actions:
    filled: NDArray[np.float32]  # (T, 58)
    logged: NDArray[np.float32]  # (T, columns that the log has), not finite where it has no value
    logged_names: list[str]


def read_actions(path: Path, stride: int, findings: list[Finding]) -> Actions:
    values, decimals = array("f"), Decimals(path)
    with open_log(path, []) as table:  # `read_ticks` reports on the table itself
        names = table.columns[len(TICK_COLUMNS) :]
        findings += _absent_columns(path, names, table.other_columns)
        for line, cells in islice(table, 0, None, stride):
            values.fromlist(decimals.read(line, cells[len(TICK_COLUMNS) :]))
    decimals.check()
    logged = np.frombuffer(values, np.float32).reshape(-1, len(names))
    findings += _filled_cells(path, names, logged)
    filled = np.zeros((len(logged), len(ACTION_COLUMNS)), np.float32)
    for name, column in zip(names, logged.T, strict=True):
        filled[:, ACTION_COLUMNS.index(name)] = forward_fill(column)
    return Actions(filled, logged, names)


def forward_fill(column: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each value that is not finite becomes the last one that was, or 0 before the first."""
    known = np.isfinite(column)
    return np.insert(column[known], 0, 0).take(np.cumsum(known))


def _absent_columns(path: Path, present: list[str], unused: list[str]) -> list[Finding]:
    absent = [name for name in ACTION_COLUMNS if name not in present]
    if not absent:
        return []
    remedy = "Check the header against the recorder's."
    for name in absent:
        if close := get_close_matches(name, [other.lower() for other in unused], n=1, cutoff=0.75):
            remedy = f"If the column {close[0]!r} is {name}, rename it."
            break
    if not present:
        cause = f"It has none of the {len(absent)} action columns, such as {absent[0]}."
        raise BadInput("no_action_columns", path, cause, remedy)
    cause = f"Zeros stand in for {counted(len(absent), 'absent column')}: {', '.join(absent)}."
    return [warning("action_column_absent", path, cause, remedy)]


def _filled_cells(path: Path, names: list[str], logged: NDArray[np.float32]) -> list[Finding]:
    counts = np.count_nonzero(~np.isfinite(logged), axis=0)
    if not counts.any():
        return []
    listed = ", ".join(f"{name} {n:,}" for name, n in zip(names, counts, strict=True) if n)
    cause = (
        f"Cells that are blank, text or infinite, in {counted(len(logged), 'kept row')}: {listed}. "
        "Each repeats the value of the kept row before it, or is 0 at the start."
    )
    return [warning("action_cells_filled", path, cause, "Mend them, or exclude the episode.")]
