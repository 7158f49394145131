"""The check of clocks: long gaps, and ticks that were dropped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from robo_assets.checks.check import (
    QUALITY,
    Check,
    EpisodeData,
    Measure,
    Timestamps,
    WatchedCamera,
)
from robo_assets.checks.intervals import LATE_TICK
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.core.findings import AnyPath, info, warning
from robo_assets.core.names import counted
from robo_assets.core.rules import Rule
from robo_assets.episode.record import TIMESTAMP

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


DROPPED_WARNING_SHARE = 0.05
GAP_INTERVALS = 5
GAP_MS = 200


def _of_signals(data: EpisodeData) -> QualityResult:
    if TIMESTAMP in data.values:
        return check_clock(data.episode.signals[TIMESTAMP].path, data.values[TIMESTAMP].ravel())
    return _of_timestamps(data.timestamps)


def _of_camera(camera: WatchedCamera, summary: None, data: EpisodeData) -> QualityResult:
    return _of_timestamps(camera.timestamps)


def _of_timestamps(clock: Timestamps | None) -> QualityResult:
    if clock is None:
        return QualityResult()
    return check_clock(clock.path, clock.stamps, per_second=clock.per_second)


def check_clock(path: AnyPath, stamps: ArrayLike, *, per_second: float = 1) -> QualityResult:
    """Gaps and dropped ticks in all of one stream's stamps, which may be in any order."""
    ticks = np.asarray(stamps)
    order = np.argsort(ticks, kind="stable")
    # Subtracting comes first: nanoseconds since the epoch do not fit a float.
    intervals = np.diff(ticks[order]).astype(np.float64) * (1000 / per_second)
    intervals[~np.isfinite(intervals)] = 0
    if np.count_nonzero(intervals) < 2:
        return QualityResult()
    usual = float(np.median(intervals[intervals > 0]))
    beats = intervals / usual
    # A late tick with an early one beside it is jitter: nothing was lost.
    early = np.pad(np.clip(1 - beats, 0, None), 1)
    beats = beats - np.maximum(early[:-2], early[2:])
    missing = np.where(beats > LATE_TICK, np.rint(beats) - 1, 0)
    dropped, longest = int(missing.sum()), float(intervals.max())

    findings = []
    gaps = intervals > max(GAP_INTERVALS * usual, GAP_MS)
    if gaps.any():
        row = order[intervals.argmax()]
        cause = (
            f"The clock has {counted(int(gaps.sum()), 'gap')}, the longest {longest:,.0f} ms "
            f"after row {row}; a tick usually takes {usual:.1f} ms."
        )
        remedy = "The recorder stalled. Exclude the episode if the robot moved meanwhile."
        findings.append(warning("clock_gap", path, cause, remedy).at_row(row).measuring(longest))
    if scattered := int(missing[~gaps].sum()):
        due = len(ticks) + scattered
        cause = f"{scattered:,} of {due:,} ticks are missing, at one every {usual:.1f} ms."
        if scattered >= DROPPED_WARNING_SHARE * due:
            remedy = "Time runs unevenly here. Lower the recorder's rate or its load."
            finding = warning("dropped_frames", path, cause, remedy)
        else:
            finding = info("dropped_frames", path, cause)
        findings.append(finding.measuring(scattered / due))
    return QualityResult({"dropped_frames": dropped, "max_gap_ms": round(longest, 3)}, findings)


CHECK = Check(
    version=1,
    measures=[
        Measure("dropped_frames", "BIGINT", "Ticks missing from the clock, in the worst stream."),
        Measure("max_gap_ms", "DOUBLE", "Longest time between two ticks, in the worst stream."),
    ],
    rules=[
        Rule(
            QUALITY,
            "clock_gap",
            "warning",
            "Two ticks lie more than 200 ms and more than 5 usual intervals apart.",
        ),
        Rule(
            QUALITY,
            "dropped_frames",
            "varies",
            "An interval is over 1.5 usual ones, and no short one beside it makes up for it. "
            "Those that `clock_gap` names do not count. A warning from 5% of the ticks, else "
            "info.",
        ),
    ],
    of_signals=_of_signals,
    of_camera=_of_camera,
)
