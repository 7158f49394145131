"""Black and frozen cameras, judged from a thin grid of each frame's pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.findings import AnyPath, Finding, info, warning
from robo_assets.quality.assessment import Assessment

GRID = 32  # pixels a side
BLACK_LEVEL = 24  # of 255; video's own black is 16
BLACK_PIXELS = 0.99
BLACK_WARNING_SHARE = 0.05
STILL_MEAN_CHANGE = 1.0
STILL_PEAK_CHANGE = 12
# A keyframe encodes a frozen picture afresh: a few mild changes between still spells.
KEYFRAME_BLOCK_CHANGE = 20  # in the mean of 4 by 4 grid points
KEYFRAME_CHANGES = 3
KEYFRAME_SPELL = 5  # frames
FROZEN_SECONDS = 2.0
SHORTEST_FROZEN_EPISODE = 10  # frames
ASSUMED_FPS = 30.0


@dataclass
class _Stretch:
    first: int
    last: int

    @property
    def steps(self) -> int:
        return self.last - self.first


class CameraMonitor:
    """Watches one camera of one episode, in constant memory. Show it all frames or a few.

    `fps` is the source's rate. `camera` names it in messages, where `path` does not. Rendered
    pictures may well be dark or still, so `simulated` lowers the findings to info.
    """

    def __init__(
        self, path: AnyPath, *, fps: float | None = None, camera: str = "", simulated: bool = False
    ) -> None:
        self._path = path
        self._fps = fps or ASSUMED_FPS
        self._subject = f"The picture of {camera}" if camera else "The picture"
        self._simulated = simulated
        self._seen = 0
        self._span = _Stretch(0, -1)
        self._black = 0
        self._first_black = 0
        self._anchor: NDArray[np.int16] | None = None  # the picture when it last changed
        self._opening: NDArray[np.int16] = np.zeros(0, np.int16)  # of the still stretch
        self._changed_at = 0
        self._changes_allowed = 0
        self._still = self._longest = _Stretch(0, 0)
        self._still_steps = 0

    def see(self, frame: NDArray[np.uint8], position: int | None = None) -> None:
        """`frame` is (H, W) or (H, W, C), and `position` its number in the source.

        A frame that does not come after the last one is ignored.
        """
        position = self._span.last + 1 if position is None else int(position)
        if position <= self._span.last:
            return
        self._span.last = position
        if not self._seen:
            self._span.first = position
        self._seen += 1

        down, across = (max(1, side // GRID) for side in frame.shape[:2])
        grid = frame[down // 2 :: down, across // 2 :: across].astype(np.int16, order="C")
        if np.count_nonzero(grid <= BLACK_LEVEL) >= BLACK_PIXELS * grid.size:
            if not self._black:
                self._first_black = position
            self._black += 1
            self._anchor = None
        else:
            self._compare(grid, position)

    def _compare(self, grid: NDArray[np.int16], position: int) -> None:
        if self._anchor is not None and self._anchor.shape != grid.shape:
            self._anchor = None
        if self._anchor is not None and _is_copy(grid - self._anchor):
            self._still_steps += position - self._still.last
            self._still.last = position
            if self._still.steps > self._longest.steps:
                self._longest = self._still
            if position - self._changed_at >= KEYFRAME_SPELL:
                self._changes_allowed = KEYFRAME_CHANGES
            return
        if self._anchor is not None and self._changes_allowed and _is_mild(grid - self._opening):
            self._changes_allowed -= 1
        else:
            self._changes_allowed = 0
            self._opening, self._still = grid, _Stretch(position, position)
        self._anchor, self._changed_at = grid, position

    def assess(self) -> Assessment:
        if not self._seen:
            return Assessment()
        facts = {"black_share": round(self._black / self._seen, 4)}
        if self._span.steps:
            facts["frozen_share"] = round(self._still_steps / self._span.steps, 4)
        findings = [*self._black_findings(), *self._frozen_findings()]
        if self._simulated:
            findings = [replace(found, severity="info") for found in findings]
        return Assessment(facts, findings)

    def _black_findings(self) -> Iterator[Finding]:
        cause = (
            f"{self._subject} is black in {self._black:,} of the {self._seen:,} frames examined, "
            f"first at frame {self._first_black}."
        )
        if self._black >= BLACK_WARNING_SHARE * self._seen:
            remedy = "Check the lens, the light and the cable; exclude the episode if it matters."
            yield warning("black_camera", self._path, cause, remedy)
        elif self._black:
            yield info("black_camera", self._path, cause)

    def _frozen_findings(self) -> Iterator[Finding]:
        stretch = self._longest
        throughout = stretch == self._span and stretch.steps + 1 >= SHORTEST_FROZEN_EPISODE
        if throughout or stretch.steps >= FROZEN_SECONDS * self._fps:
            yield warning(
                "frozen_camera",
                self._path,
                f"{self._subject} stands still from frame {stretch.first} to {stretch.last}.",
                "If anything moved in its view then, the camera hung: exclude the episode.",
            )


def _is_copy(change: NDArray[np.int16]) -> bool:
    size = np.abs(change)
    return bool(size.max() <= STILL_PEAK_CHANGE and size.sum() <= STILL_MEAN_CHANGE * size.size)


def _is_mild(change: NDArray[np.int16]) -> bool:
    """An encoder's errors cancel out within a block; a thing that moved does not."""
    rows, columns = (np.arange(0, side, 4) for side in change.shape[:2])
    blocks = np.add.reduceat(np.add.reduceat(change, rows, axis=0), columns, axis=1)
    return bool(np.abs(blocks).max() <= 16 * KEYFRAME_BLOCK_CHANGE)
