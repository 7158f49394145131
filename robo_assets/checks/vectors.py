"""What several checks must know of an action's or a state's columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from robo_assets.checks.lazy_numpy import np
from robo_assets.episode.stream import Stream

if TYPE_CHECKING:
    from numpy.typing import NDArray


FEWEST_ROWS = 10  # a shorter episode's ranges mean nothing
MOVING_LEVELS = 5  # distinct values; an encoder at rest flickers between fewer
IDLE_RANGE_PER_SECOND = 0.05

_MOST_COORDINATES = 3
_DRIVEN_OF_WIDEST_RANGE = 0.1  # in shares of a smaller range, noise would look like motion
_GRIPPER = re.compile("grip|hand|finger|jaw|claw", re.IGNORECASE)


def commanded_positions(signal: Stream, values: NDArray[Any]) -> NDArray[Any]:
    """Sums the steps that a delta controller takes. A gripper's open or shut stays as it is."""
    if signal.control != "delta":
        return values
    steps = values.reshape(len(values), -1).astype(np.float64)
    steps[~np.isfinite(steps)] = 0
    is_switch = ((steps == steps.min(axis=0)) | (steps == steps.max(axis=0))).all(axis=0)
    return np.where(is_switch, steps, steps.cumsum(axis=0))


def grippers(names: Sequence[str]) -> NDArray[np.bool_]:
    """Where no name shows one, it is the last dimension by custom."""
    found = np.array([bool(_GRIPPER.search(name)) for name in names])
    found[-1] |= not found.any()
    return found


def column_ranges(values: NDArray[Any]) -> NDArray[np.float64]:
    """Of each column's finite values; 0 where it has none."""
    known = np.isfinite(values)
    highest, lowest = (
        extreme.reduce(values, where=known, initial=np.nan, dtype=np.float64)
        for extreme in (np.fmax, np.fmin)
    )
    return np.asarray(np.nan_to_num(highest - lowest))


def driven_joints(positions: NDArray[Any], names: Sequence[str]) -> NDArray[np.bool_]:
    """Those of the arm that really move. Two or three unnamed ones are a point's coordinates."""
    width = positions.shape[1]
    has_names = len(names) == width
    is_arm = np.ones(width, bool)
    if width > _MOST_COORDINATES or (has_names and any(map(_GRIPPER.search, names))):
        is_arm = ~grippers(names if has_names else [""] * width)
    ranges = column_ranges(positions) * is_arm
    return np.asarray(ranges > _DRIVEN_OF_WIDEST_RANGE * ranges.max(initial=0))


def step_sizes(values: NDArray[Any]) -> NDArray[np.float64]:
    # Masks and `out` keep a long episode to one float64 copy.
    known, steps = np.isfinite(values), np.zeros(values[1:].shape)
    np.subtract(values[1:], values[:-1], out=steps, where=known[1:] & known[:-1], dtype=np.float64)
    return np.abs(steps, out=steps)


def still_steps(positions: NDArray[Any], fps: float) -> NDArray[np.bool_]:
    """(T - 1,): the steps of (T, D) positions that `idle_share` counts."""
    return is_still(step_sizes(positions), column_ranges(positions), fps)


def is_still(
    steps: NDArray[np.float64], ranges: NDArray[np.float64], fps: float
) -> NDArray[np.bool_]:
    return np.asarray((steps <= ranges * IDLE_RANGE_PER_SECOND / fps).all(axis=1))
