"""Where each episode's joints move, held-out episodes too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Places = Sequence[int] | NDArray[np.intp]

_MOST_LAG = 0.25  # of a joint's range, between the ends of its commands and of its positions
_MOST_SAG = 0.05  # of its size


@dataclass(frozen=True)
class Extents:
    """Of one signal, but for 5% of the steps at each end. A row is an episode, or a group."""

    lows: Floats  # (rows, joints)
    highs: Floats

    @property
    def sizes(self) -> Floats:
        return np.maximum(-self.lows, self.highs)

    def __getitem__(self, rows: Any) -> "Extents":
        return Extents(self.lows[rows], self.highs[rows])

    def pooled(self, groups: Sequence[Places]) -> "Extents":
        return Extents(
            np.array([self.lows[list(group)].min(axis=0) for group in groups]),
            np.array([self.highs[list(group)].max(axis=0) for group in groups]),
        )


SignalExtents = Mapping[str, Extents]


def state_follows_action(state: Extents, action: Extents) -> bool:
    """Whether most joints go where the action is, as they do for positions and not for deltas."""
    if state.lows.shape != action.lows.shape:
        return False
    apart = np.maximum(abs(state.lows - action.lows), abs(state.highs - action.highs))
    span = state.highs.max(axis=0) - state.lows.min(axis=0)
    is_near = np.median(apart, axis=0) <= _MOST_LAG * span + _MOST_SAG * state.sizes.max(axis=0)
    is_commanded = action.sizes.max(axis=0) > 0
    return bool(2 * (is_near & is_commanded).sum() > is_commanded.sum())
