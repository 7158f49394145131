"""The action of each kept tick."""

from difflib import get_close_matches
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted
from robo_assets.episodes.record import CsvSignal
from robo_assets.episodes.signal_reading import fill_columns
from robo_assets.sources.yor.clocks import open_log
from robo_assets.sources.yor.layout import ACTION_COLUMNS, TICK_COLUMNS


def action_signal(path: Path, stride: int, findings: list[Finding]) -> CsvSignal:
    """The action columns that the log has."""
    with open_log(path, []) as table:  # `read_ticks` reports on the table itself
        names = table.columns[len(TICK_COLUMNS) :]
        findings += _absent_columns(path, names, table.other_columns)
    return CsvSignal(
        path=str(path),
        dim=len(ACTION_COLUMNS),
        names=names,
        control="absolute",
        other_columns=TICK_COLUMNS,
        stride=stride,
    )


def fill_actions(
    signal: CsvSignal, logged: NDArray[np.float32], findings: list[Finding]
) -> NDArray[np.float32]:
    """(T, 58), from the logged columns, which are not finite where the log has no value."""
    path, names = Path(signal.path), list(signal.names)
    findings += filled_cells(path, names, logged)
    return fill_columns(logged, names, ACTION_COLUMNS)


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


def filled_cells(path: Path, names: list[str], logged: NDArray[np.float32]) -> list[Finding]:
    counts = np.count_nonzero(~np.isfinite(logged), axis=0)
    if not counts.any():
        return []
    listed = ", ".join(f"{name} {n:,}" for name, n in zip(names, counts, strict=True) if n)
    cause = (
        f"Cells that are blank, text or infinite, in {counted(len(logged), 'kept row')}: {listed}. "
        "Each repeats the value of the kept row before it, or is 0 at the start."
    )
    return [warning("action_cells_filled", path, cause, "Mend them, or exclude the episode.")]
