"""Which frame of a video each row of a LeRobot episode shows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted

_COMPARE = "Look at the episode; copy it again, or raise frame_tolerance if it is sound."


@dataclass(frozen=True)
class Match:
    """Rows at the end that have no frame are left out."""

    positions: NDArray[np.int64]  # (rows,), in the video
    skew_ms: NDArray[np.float64]  # (rows,), the frame's time less the row's
    findings: list[Finding]


def check_timestamps(path: Path, stamps: NDArray[np.float64]) -> None:
    remedy = "Record the episode again, or write its timestamps afresh."
    if not (finite := np.isfinite(stamps)).all():
        cause = f"The timestamp of frame {finite.argmin():,} is {stamps[finite.argmin()]}."
        raise BadInput("not_finite", path, cause, remedy)
    if (back := np.diff(stamps) <= 0).any():
        row = int(back.argmax()) + 1
        cause = (
            f"The timestamp goes from {stamps[row - 1]:g} s to {stamps[row]:g} s at frame {row:,}."
        )
        raise BadInput("timestamps_reset", path, cause, remedy)


def frames_between(
    seconds: NDArray[np.float64], start: float, stop: float | None, period: float
) -> range:
    """The frames from `start` up to `stop`. Both are rounded sums, so each gets half a period."""
    bounds = np.array([start, np.inf if stop is None else stop]) - period / 2
    first, end = np.searchsorted(seconds, bounds).tolist()
    return range(first, max(first, end))


def match_rows(
    video: Path,
    stamps: NDArray[np.float64],
    times: NDArray[np.float64],
    *,
    period: float,
    tolerance: int,
) -> Match:
    """The nearest of an episode's frames for each of its rows.

    `stamps` and `times` are those of the rows and the frames, ascending, from the episode's start.
    `period` is the video's, and `tolerance` the number of frames by which the two may disagree.
    """
    if not len(times):
        cause = "It has no frame in the time that the list of episodes gives."
        raise BadInput("video_too_short", video, cause, "Copy the dataset again.")
    findings = []
    in_order = np.arange(len(stamps))
    ticks = _nearest_ticks(times, stamps, period)
    if len(times) == len(stamps) and (ticks != in_order).any():
        # A recorder writes one frame for each row, so here the clock is what is in doubt.
        from_start = stamps - stamps[0] + times[0]
        if (_nearest_ticks(times, from_start, period) == in_order).all():
            cause = (
                f"The timestamps start at {stamps[0]:g} s, and the video at {times[0]:g} s. "
                "As both count and rate agree, rows and frames are paired in order."
            )
            remedy = "Make the timestamps start at 0: LeRobot itself would read other frames."
            findings.append(warning("timestamps_offset", video, cause, remedy))
            stamps, ticks = from_start, in_order
        elif (drift := np.abs(ticks - in_order)).max() > tolerance:
            row = int(drift.argmax())
            cause = (
                f"There is a frame for each row, but the clocks drift apart: row {row:,} is "
                f"stamped {stamps[row]:g} s and frame {row:,} is shown at {times[row]:g} s."
            )
            raise BadInput("timestamps_drift", video, cause, _COMPARE)
    if ticks[0] < 0:
        cause = (
            f"The timestamps start at {stamps[0]:g} s, before the first frame at {times[0]:g} s."
        )
        raise BadInput("timestamps_drift", video, cause, "Make the timestamps start at 0.")

    positions = ticks[ticks < len(times)]
    findings += _check_end(video, stamps, times, positions, period, tolerance)
    if len(positions) and (uneven := np.diff(positions, prepend=-1) != 1).any():
        cause = (
            f"By their timestamps, {counted(int(uneven.sum()), 'row')} of {len(positions):,} skip "
            f"or repeat a frame, first row {uneven.argmax():,}. Each shows its nearest frame."
        )
        findings.append(warning("frames_uneven", video, cause, "Check the recorder's frame rate."))
    return Match(positions, (times[positions] - stamps[: len(positions)]) * 1000, findings)


def _nearest_ticks(
    times: NDArray[np.float64], stamps: NDArray[np.float64], period: float
) -> NDArray[np.int64]:
    """Positions as if the video ran on at both ends, so that nothing is clamped to them."""
    inside = np.searchsorted((times[:-1] + times[1:]) / 2, stamps)
    beyond = (stamps - np.clip(stamps, times[0], times[-1])) / period
    return np.asarray(inside + np.rint(np.clip(beyond, -(2**40), 2**40)), dtype=np.int64)


def _check_end(
    video: Path,
    stamps: NDArray[np.float64],
    times: NDArray[np.float64],
    positions: NDArray[np.int64],
    period: float,
    tolerance: int,
) -> list[Finding]:
    counts = (
        f"The episode has {counted(len(times), 'frame')} here, up to {times[-1]:.3f} s, "
        f"for {counted(len(stamps), 'row')}, up to {stamps[-1]:.3f} s."
    )
    if lacking := len(stamps) - len(positions):
        if lacking > tolerance or len(positions) < 2:
            raise BadInput("video_too_short", video, counts, _COMPARE)
        cause = f"{counts} It is cut to the {len(positions):,} rows that have a frame."
        return [warning("rows_without_frame", video, cause, "Copy the video again if it was cut.")]
    # A video at a higher rate than the rows has frames between them, and so after the last.
    between = max(1, round(float(np.median(np.diff(stamps))) / period)) - 1
    spare = len(times) - 1 - int(positions[-1]) - between
    if spare > tolerance:
        raise BadInput("video_too_long", video, counts, _COMPARE)
    if spare > 0:
        cause = f"{counts} The frames after the last row are not used."
        return [warning("frames_without_row", video, cause, "Check that no row was lost.")]
    return []
