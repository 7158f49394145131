"""Black and frozen cameras, judged from a thin grid of each frame's pixels."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.stillness import Stillness, Stretch
from robo_assets.core.findings import AnyPath, Finding, info, warning

GRID = 32  # pixels a side
BLACK_LEVEL = 24  # of 255; video's own black is 16
BLACK_PIXELS = 0.99
BLACK_WARNING_SHARE = 0.05
BLACK_WARNING_SECONDS = 0.2  # of one spell, however long the episode
FROZEN_SECONDS = 2.0
SHORTEST_FROZEN_EPISODE = 10  # frames
FEWEST_FROZEN_SAMPLES = 3
ASSUMED_FPS = 30.0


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
        self._span = Stretch(0, -1)
        self._black = 0
        self._first_black = 0
        self._black_in_a_row = self._longest_black = 0
        self._stillness: Stillness | None = None  # of the frames that are not black

    def see(self, frame: NDArray[np.uint8], position: int | None = None) -> None:
        """`frame` is (H, W) or (H, W, C), and `position` its number in the source.

        A frame that does not come after the last one is ignored.
        """
        position = self._span.last + 1 if position is None else int(position)
        if position <= self._span.last:
            return
        self._span = Stretch(self._span.first if self._seen else position, position)
        self._seen += 1

        down, across = (max(1, side // GRID) for side in frame.shape[:2])
        grid = frame[down // 2 :: down, across // 2 :: across].astype(np.int16, order="C")
        is_black = np.count_nonzero(grid <= BLACK_LEVEL) >= BLACK_PIXELS * grid.size
        self._black_in_a_row = self._black_in_a_row + 1 if is_black else 0
        self._longest_black = max(self._longest_black, self._black_in_a_row)
        if is_black:
            self._first_black = self._first_black if self._black else position
            self._black += 1
        elif self._stillness:
            self._stillness.see(grid, position)
        else:
            self._stillness = Stillness(grid, position, FROZEN_SECONDS * self._fps)

    def assess(self) -> QualityResult:
        both = combine(self._blackness(), self._frozenness())
        if self._simulated:
            return QualityResult(
                both.facts, [replace(finding, severity="info") for finding in both.findings]
            )
        return both

    def _blackness(self) -> QualityResult:
        if not self._seen:
            return QualityResult()
        share = self._black / self._seen
        cause = (
            f"{self._subject} is black in {self._black:,} of the {self._seen:,} frames examined, "
            f"first at frame {self._first_black}."
        )
        findings = []
        if share >= BLACK_WARNING_SHARE or self._longest_black >= BLACK_WARNING_SECONDS * self._fps:
            remedy = "Check the lens, the light and the cable; exclude the episode if it matters."
            findings.append(warning("black_camera", self._path, cause, remedy))
        elif share:
            findings.append(info("black_camera", self._path, cause))
        findings = [finding.at_frame(self._first_black).measuring(share) for finding in findings]
        return QualityResult({"black_share": round(share, 4)}, findings)

    def frozen_spells(self) -> list[tuple[Stretch, Finding]]:
        """The longest first."""
        remedy = "If anything moved in its view then, the camera hung: exclude the episode."
        spells = [self._span] if self._is_frozen_throughout() else []
        spells = spells or (self._stillness.long if self._stillness else [])
        found = []
        for spell in sorted(spells, key=lambda spell: -spell.steps):
            cause = f"{self._subject} stands still from frame {spell.first} to {spell.last}."
            finding = warning("frozen_camera", self._path, cause, remedy)
            share = (spell.steps + 1) / (self._span.steps + 1)
            found.append((spell, finding.at_frame(spell.first, spell.last).measuring(share)))
        return found

    def _is_one_picture(self) -> bool:
        """Sampled keyframes each differ mildly, and have no still spells between them."""
        enough = self._seen >= FEWEST_FROZEN_SAMPLES and self._span.steps >= self._fps
        return (
            bool(self._stillness and self._stillness.is_one_picture) and enough and not self._black
        )

    def _is_frozen_throughout(self) -> bool:
        is_still = self._stillness is not None and self._stillness.longest == self._span
        is_long = self._span.steps + 1 >= min(
            SHORTEST_FROZEN_EPISODE, FROZEN_SECONDS * self._fps + 1
        )
        return is_long and (is_still or self._is_one_picture())

    def _frozenness(self) -> QualityResult:
        if self._stillness is None or not self._span.steps:
            return QualityResult()
        still_steps = self._span.steps if self._is_one_picture() else self._stillness.steps
        findings = [finding for _, finding in self.frozen_spells()[:1]]
        return QualityResult({"frozen_share": round(still_steps / self._span.steps, 4)}, findings)
