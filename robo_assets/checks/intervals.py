"""The intervals between a clock's ticks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from robo_assets.checks.lazy_numpy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

LATE_TICK = 1.5  # usual intervals


def mean_interval(stamps: NDArray[Any]) -> float:
    """In the stamps' own unit, and 0 for a clock that does not run.

    The mean evens out jitter and rounding. Long intervals are left out, as ticks were lost there.
    """
    if len(stamps) < 2:
        return 0
    intervals = np.diff(stamps)
    usual = intervals[(intervals > 0) & (intervals < LATE_TICK * np.median(intervals))]
    return float(usual.mean()) if len(usual) else 0
