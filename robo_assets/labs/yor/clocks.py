"""When each tick of the robot's log and each frame of a wrist camera happened."""

from array import array
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted
from robo_assets.formats.cells import read_clock, read_exact
from robo_assets.formats.tables import Table, open_table
from robo_assets.labs.yor.layout import (
    ACTION_COLUMNS,
    FRAME_CLOCK,
    FRAME_NUMBER,
    TICK_CLOCK,
    TICK_COLUMNS,
)

NS_PER_SECOND = 10**9
_FRAMES_AT_ONE_TIME = 5  # more than any coarse clock explains
_CHECK_ORDER = "Check that the file was not sorted and that the recorder did not restart."


@dataclass(frozen=True)
class Ticks:
    rows: int
    times: NDArray[np.int64]  # nanoseconds, of the rows that can be read
    head_frames: NDArray[np.int64]  # as logged, for the same rows
    kept: NDArray[np.int64]  # (T,), indices into those two

    @property
    def kept_times(self) -> NDArray[np.int64]:
        return self.times[self.kept]


def open_log(path: Path, findings: list[Finding]) -> AbstractContextManager[Table]:
    """Every pass asks for the same columns, as they decide whether a cut last line counts."""
    return open_table(path, TICK_COLUMNS, findings, optional=ACTION_COLUMNS)


def read_ticks(path: Path, stride: int, findings: list[Finding]) -> Ticks:
    times, frames, kept = array("q"), array("q"), array("q")
    rows, first_bad, first_fraction = 0, None, None
    with open_log(path, findings) as table:
        for rows, (line, (time_cell, frame_cell, *_)) in enumerate(table, 1):
            is_kept = (rows - 1) % stride == 0
            try:
                time = read_clock(path, line, TICK_CLOCK, time_cell)
                frame = read_exact(path, line, FRAME_NUMBER, frame_cell)
            except BadInput as failure:
                if is_kept:
                    raise
                first_bad = first_bad or failure.finding
                continue
            if is_kept:
                kept.append(len(times))
            times.append(time)
            frames.append(int(frame))
            if frame != frames[-1]:
                first_fraction = first_fraction or f"Line {line:,} has {frame_cell[:40]}"
    if first_fraction:
        cause = f"{first_fraction} for {FRAME_NUMBER}. Fractions are cut off, here and below."
        remedy = "If the log was resampled or saved with thousands separators, restore it."
        findings.append(warning("frame_number_fraction", path, cause, remedy))
    if first_bad:
        cause = f"{first_bad.cause} The stride skips {counted(rows - len(times), 'such row')}."
        findings.append(warning("tick_unreadable", path, cause, first_bad.remedy))
    ticks = Ticks(rows, *(np.frombuffer(column, np.int64) for column in (times, frames, kept)))
    _check_running(path, TICK_CLOCK, ticks.times)
    _refuse_stall(path, ticks)
    for column, values in ((TICK_CLOCK, ticks.times), (FRAME_NUMBER, ticks.head_frames)):
        if fall := _backwards(column, values):
            raise BadInput("log_out_of_order", path, fall, _CHECK_ORDER)
    return ticks


def read_frame_times(
    path: Path, num_frames: int, max_gap_ms: float, findings: list[Finding]
) -> NDArray[np.int64]:
    """Row n of a camera's index is the time of frame n."""
    stamps, numbers = array("q"), array("q")
    with open_table(path, [FRAME_CLOCK], findings, optional=[FRAME_NUMBER]) as table:
        for line, (stamp, *number) in table:
            stamps.append(read_clock(path, line, FRAME_CLOCK, stamp))
            if number and number[0].isdecimal() and len(number[0]) < 19:
                numbers.append(int(number[0]))
    times = np.frombuffer(stamps, np.int64)
    _check_running(path, FRAME_CLOCK, times)
    findings += _check_numbering(path, np.array(numbers), lacks_rows=len(times) < num_frames)
    if cause := _backwards(FRAME_CLOCK, times):
        # Stamps of arrival jitter. After a larger fall, two parts of the video claim one time.
        if (np.maximum.accumulate(times) - times).max() / 1e6 > max_gap_ms:
            raise BadInput("log_out_of_order", path, cause, _CHECK_ORDER)
        cause += " Each tick still gets the nearest frame."
        findings.append(warning("log_out_of_order", path, cause, _CHECK_ORDER))
    return times


def _check_numbering(path: Path, numbers: NDArray[np.int64], *, lacks_rows: bool) -> list[Finding]:
    """A camera's own counter skips the frames that it dropped, and then no row is missing."""
    steps = np.diff(numbers)
    if not len(breaks := np.flatnonzero(steps != 1)):
        return []
    cause = f"{FRAME_NUMBER} goes from {numbers[breaks[0]]} to {numbers[breaks[0] + 1]}."
    remedy = "If rows were sorted or deleted, restore the recorder's file."
    if lacks_rows or steps.min() < 0:
        cause += " Later rows would be paired with other frames than their own."
        raise BadInput("index_numbering", path, cause, remedy)
    cause += " Rows are paired with frames by their order, not by this column."
    return [warning("index_numbering", path, cause, remedy)]


def _check_running(path: Path, column: str, times: NDArray[np.int64]) -> None:
    if not len(times):
        raise BadInput("table_empty", path, "It has a header but no rows.", "Copy it again.")
    # A rounded 1.75E+18 that was saved again in full no longer shows in its notation.
    if len(times) > 1 and not np.any(times % 10**9) and 2 * len(np.unique(times)) <= len(times):
        raise BadInput(
            "clock_rounded",
            path,
            f"{column} repeats whole seconds, such as {times[0]}: the clock was rounded.",
            "Restore the file that the recorder wrote.",
        )


def _refuse_stall(path: Path, ticks: Ticks) -> None:
    """Ticks with one time share a wrist frame that looks close, so no check of skew sees it."""
    _, first_tick, of_tick = np.unique(ticks.times, return_index=True, return_inverse=True)
    advances = np.abs(ticks.head_frames - ticks.head_frames[first_tick[of_tick]])
    if (most := int(advances.max())) <= _FRAMES_AT_ONE_TIME:
        return
    cause = (
        f"{TICK_CLOCK} stays at {ticks.times[advances.argmax()]} while {FRAME_NUMBER} moves by "
        f"{most:,}, so the wrist views would stand still there."
    )
    raise BadInput("clock_stalled", path, cause, "Restore the log, or exclude the episode.")


def _backwards(column: str, values: NDArray[np.int64]) -> str | None:
    falls = np.flatnonzero(np.diff(values) < 0)
    if not len(falls):
        return None
    return (
        f"{column} goes backwards {counted(len(falls), 'time')}, first from {values[falls[0]]} "
        f"to {values[falls[0] + 1]}."
    )
