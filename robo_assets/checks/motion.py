"""Where an episode's motion starts and ends, whatever the units of its joints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.vectors import MOVING_LEVELS, grippers

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_MEDIAN_STEPS = 5  # a spike is shorter than half of it
_OF_RANGE = 0.01
_OF_NOISE = 5
_OF_TICK = 2.5
_UNUSED_OF_WIDEST_RANGE = 2e-4  # such a joint only drifts
_SWITCH_OF_WIDEST_RANGE = 0.02
_SWITCH_MOST_CHANGES = 0.1  # of the steps; an encoder at rest flickers more often


class _Joint(NamedTuple):
    """One that moves at all."""

    values: NDArray[np.float64]  # without spikes
    least: float  # a smaller change is noise
    is_delta: bool  # so that a steady value is motion


def moving_steps(values: NDArray[Any], names: Sequence[str], *, is_delta: ArrayLike) -> range:
    """From the first step at which a column of (T, D) leaves its rest, to the last.

    `is_delta` is of all columns, or of each.
    """
    if len(values) < 2 * _MEDIAN_STEPS:
        return range(len(values))
    starts, stops = [], []
    for column, least, delta in _moving_joints(values, names, is_delta):
        rests = column[[0, -1]] * (not delta)
        starts += np.flatnonzero(np.abs(column - rests[0]) > least)[:1].tolist()
        stops += (np.flatnonzero(np.abs(column - rests[1]) > least)[-1:] + 1).tolist()
    if not starts or not stops:
        return range(0)
    # A jump leaves one rest at the step at which it reaches the other.
    return range(min(*starts, max(stops) - 1), max(*stops, min(starts) + 1))


def still_from(
    values: NDArray[Any], names: Sequence[str], steps: int, *, is_delta: ArrayLike
) -> NDArray[np.bool_]:
    """For each step that has so many ahead of it, whether every column rests in all of those."""
    is_still = np.full(max(0, len(values) - steps + 1), len(values) >= 2 * _MEDIAN_STEPS)
    for column, least, delta in _moving_joints(values, names, is_delta) if is_still.any() else ():
        windows = np.lib.stride_tricks.sliding_window_view(column, steps)
        lows, highs = windows.min(axis=1), windows.max(axis=1)
        is_still &= (np.maximum(-lows, highs) if delta else highs - lows) <= least
    return is_still


def _moving_joints(
    values: NDArray[Any], names: Sequence[str], is_delta: ArrayLike
) -> Iterator[_Joint]:
    values = values.astype(np.float64)
    padded = np.pad(values, ((_MEDIAN_STEPS // 2,) * 2, (0, 0)), mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _MEDIAN_STEPS, axis=0)
    smooth = np.median(windows, axis=-1)
    widest, is_gripper = np.ptp(smooth, axis=0).max(), grippers(names or [""] * values.shape[1])
    deltas = np.broadcast_to(np.asarray(is_delta), len(is_gripper))
    for raw, column, grips, delta in zip(values.T, smooth.T, is_gripper, deltas, strict=True):
        levels, extent = np.unique(raw), np.ptp(column)
        # A gripper may be in metres beside joints in degrees.
        size = np.abs(column).max() if delta else extent
        if size < widest * _UNUSED_OF_WIDEST_RANGE * (0.01 if grips else 1):
            continue
        if len(levels) >= MOVING_LEVELS:
            # The deviation of white noise, from second differences, which motion barely changes.
            noise = np.median(np.abs(np.diff(raw, 2))) / (0.6745 * np.sqrt(6))
            least = max(_OF_RANGE * extent, _OF_NOISE * noise, _OF_TICK * np.diff(levels).min())
            least = min(least, extent / 2) if extent > _OF_NOISE * noise and grips else least
        elif np.mean(np.diff(raw) != 0) <= _SWITCH_MOST_CHANGES and (
            grips or extent > _SWITCH_OF_WIDEST_RANGE * widest
        ):
            least = 0.0
        else:
            continue
        yield _Joint(column, least, bool(delta and not grips))
