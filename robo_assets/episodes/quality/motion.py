"""Where an episode's motion starts and ends, whatever the units of its joints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from robo_assets.episodes.quality.signals import MOVING_LEVELS, grippers

_MEDIAN_STEPS = 5  # a spike is shorter than half of it
_OF_RANGE = 0.01
_OF_NOISE = 5
_OF_TICK = 2.5
_SWITCH_OF_WIDEST_RANGE = 0.02
_SWITCH_MOST_CHANGES = 0.1  # of the steps; an encoder at rest flickers more often


def moving_steps(values: NDArray[Any], names: Sequence[str], *, is_delta: bool) -> range:
    """From the first step at which a column of (T, D) leaves its rest, to the last."""
    values = values.astype(np.float64)
    if len(values) < 2 * _MEDIAN_STEPS:
        return range(len(values))
    padded = np.pad(values, ((_MEDIAN_STEPS // 2,) * 2, (0, 0)), mode="reflect")
    smooth = np.median(sliding_window_view(padded, _MEDIAN_STEPS, axis=0), axis=-1)
    widest, is_gripper = np.ptp(smooth, axis=0).max(), grippers(names or [""] * values.shape[1])
    starts, stops = [], []
    for raw, column, grips in zip(values.T, smooth.T, is_gripper, strict=True):
        levels, extent, rests = np.unique(raw), np.ptp(column), column[[0, -1]]
        if len(levels) >= MOVING_LEVELS:
            # The deviation of white noise, from second differences, which motion barely changes.
            noise = np.median(np.abs(np.diff(raw, 2))) / (0.6745 * np.sqrt(6))
            least = max(_OF_RANGE * extent, _OF_NOISE * noise, _OF_TICK * np.diff(levels).min())
            least = min(least, extent / 2) if extent > _OF_NOISE * noise and grips else least
            rests = rests * (not is_delta or grips)  # a steady delta is motion
        elif np.mean(np.diff(raw) != 0) <= _SWITCH_MOST_CHANGES and (
            grips or extent > _SWITCH_OF_WIDEST_RANGE * widest
        ):
            least = 0.0
        else:
            continue
        starts += np.flatnonzero(np.abs(column - rests[0]) > least)[:1].tolist()
        stops += (np.flatnonzero(np.abs(column - rests[1]) > least)[-1:] + 1).tolist()
    if not starts or not stops:
        return range(0)
    # A jump leaves one rest at the step at which it reaches the other.
    return range(min(*starts, max(stops) - 1), max(*stops, min(starts) + 1))
