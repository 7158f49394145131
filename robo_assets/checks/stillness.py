"""Finds where a picture stands still, though lossy video never repeats one exactly."""

from dataclasses import dataclass

from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.thumbnails import Thumbnail, is_copy

MILD_CHANGE = 0.33  # in the mean of 4 by 4 pixels, of the picture's standard deviation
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
    _opening: Thumbnail  # of the current stretch
    _latest: Thumbnail  # the picture when it last changed
    _changed_at: int

    def __init__(self, thumbnail: Thumbnail, position: int, long_steps: float) -> None:
        self.long: list[Stretch] = []  # those of at least `long_steps`
        self._long_steps = long_steps
        self.longest = Stretch(position, position)
        self.steps = 0  # in all still stretches
        self.is_one_picture = True  # no frame differs more than mildly from the first
        self._first = thumbnail
        self._begin_stretch(thumbnail, position)

    def see(self, thumbnail: Thumbnail, position: int) -> None:
        self.is_one_picture = self.is_one_picture and _is_mild(self._first, thumbnail)
        if is_copy(self._latest, thumbnail):
            self.steps += position - self._stretch.last
            self._stretch.last = position
            if self._stretch.steps > self.longest.steps:
                self.longest = self._stretch
            is_listed = self.long and self.long[-1] is self._stretch
            if self._stretch.steps >= self._long_steps and not is_listed:
                self.long.append(self._stretch)
            if position - self._changed_at >= KEYFRAME_SPELL:
                self._changes_allowed = KEYFRAME_CHANGES
        elif self._changes_allowed and _is_mild(self._opening, thumbnail):
            self._changes_allowed -= 1
            self._latest, self._changed_at = thumbnail, position
        else:
            self._begin_stretch(thumbnail, position)

    def _begin_stretch(self, thumbnail: Thumbnail, position: int) -> None:
        self._stretch = Stretch(position, position)
        self._opening = self._latest = thumbnail
        self._changed_at = position
        self._changes_allowed = 0


def _is_mild(before: Thumbnail, after: Thumbnail) -> bool:
    """An encoder's errors cancel out within a block; a thing that moved does not."""
    if before.shape != after.shape:
        return False
    rows, columns = (np.arange(0, side, 4) for side in before.shape[:2])
    blocks = np.add.reduceat(np.add.reduceat(after - before, rows, axis=0), columns, axis=1)
    return bool(np.abs(blocks).max() <= 16 * MILD_CHANGE * before.std())
