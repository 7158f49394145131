"""Finds where a picture stands still, though lossy video never repeats one exactly."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.int16]  # a frame's sampled pixels

COPY_MEAN_CHANGE = 1.0
COPY_PEAK_CHANGE = 12
MILD_CHANGE = 0.33  # in the mean of 4 by 4 grid points, of the picture's standard deviation
# A keyframe encodes a frozen picture afresh: a few mild changes between still spells.
KEYFRAME_CHANGES = 3
KEYFRAME_SPELL = 5  # frames


@dataclass
class Stretch:
    first: int
    last: int

    @property
    def steps(self) -> int:
        return self.last - self.first


class Stillness:
    _opening: Grid  # of the current stretch
    _latest: Grid  # the picture when it last changed
    _changed_at: int

    def __init__(self, grid: Grid, position: int, long_steps: float) -> None:
        self.long: list[Stretch] = []  # those of at least `long_steps`
        self._long_steps = long_steps
        self.longest = Stretch(position, position)
        self.steps = 0  # in all still stretches
        self.is_one_picture = True  # no frame differs more than mildly from the first
        self._first = grid
        self._begin_stretch(grid, position)

    def see(self, grid: Grid, position: int) -> None:
        self.is_one_picture = self.is_one_picture and _is_mild(self._first, grid)
        if _is_copy(self._latest, grid):
            self.steps += position - self._stretch.last
            self._stretch.last = position
            if self._stretch.steps > self.longest.steps:
                self.longest = self._stretch
            is_listed = self.long and self.long[-1] is self._stretch
            if self._stretch.steps >= self._long_steps and not is_listed:
                self.long.append(self._stretch)
            if position - self._changed_at >= KEYFRAME_SPELL:
                self._changes_allowed = KEYFRAME_CHANGES
        elif self._changes_allowed and _is_mild(self._opening, grid):
            self._changes_allowed -= 1
            self._latest, self._changed_at = grid, position
        else:
            self._begin_stretch(grid, position)

    def _begin_stretch(self, grid: Grid, position: int) -> None:
        self._stretch = Stretch(position, position)
        self._opening = self._latest = grid
        self._changed_at = position
        self._changes_allowed = 0


def _is_copy(before: Grid, after: Grid) -> bool:
    if before.shape != after.shape:
        return False
    change = np.abs(after - before)
    return bool(change.max() <= COPY_PEAK_CHANGE and change.sum() <= COPY_MEAN_CHANGE * change.size)


def _is_mild(before: Grid, after: Grid) -> bool:
    """An encoder's errors cancel out within a block; a thing that moved does not."""
    if before.shape != after.shape:
        return False
    rows, columns = (np.arange(0, side, 4) for side in before.shape[:2])
    blocks = np.add.reduceat(np.add.reduceat(after - before, rows, axis=0), columns, axis=1)
    return bool(np.abs(blocks).max() <= 16 * MILD_CHANGE * before.std())
