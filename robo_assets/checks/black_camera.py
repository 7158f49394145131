"""The check for a camera whose picture is black."""

from typing import TypedDict

from robo_assets.checks.check import QUALITY, Check, EpisodeData, Measure, WatchedCamera
from robo_assets.checks.result import QualityResult
from robo_assets.checks.thumbnails import Thumbnail, is_black
from robo_assets.core.findings import info, warning
from robo_assets.core.rules import Rule

WARNING_SHARE = 0.05
WARNING_SECONDS = 0.2  # of one spell, however long the episode


class _Counts(TypedDict):
    examined: int
    black: int
    first_black: int
    longest_spell: int


class _BlackFrames:
    def __init__(self, fps: float) -> None:
        self._counts = _Counts(examined=0, black=0, first_black=0, longest_spell=0)
        self._in_a_row = 0

    def see(self, thumbnail: Thumbnail, frame: int) -> None:
        counts = self._counts
        counts["examined"] += 1
        if not is_black(thumbnail):
            self._in_a_row = 0
            return
        if not counts["black"]:
            counts["first_black"] = frame
        counts["black"] += 1
        self._in_a_row += 1
        counts["longest_spell"] = max(counts["longest_spell"], self._in_a_row)

    def summary(self) -> _Counts:
        return self._counts


def _of_camera(camera: WatchedCamera, counts: _Counts, data: EpisodeData) -> QualityResult:
    share = counts["black"] / counts["examined"]
    facts = {"black_share": round(share, 4)}
    if not share:
        return QualityResult(facts)
    cause = (
        f"{camera.subject} is black in {counts['black']:,} of the {counts['examined']:,} frames "
        f"examined, first at frame {counts['first_black']}."
    )
    if share >= WARNING_SHARE or counts["longest_spell"] >= WARNING_SECONDS * camera.fps:
        remedy = "Check the lens, the light and the cable; exclude the episode if it matters."
        finding = warning("black_camera", camera.path, cause, remedy)
    else:
        finding = info("black_camera", camera.path, cause)
    return QualityResult(facts, [finding.at_frame(counts["first_black"]).measuring(share)])


CHECK = Check(
    version=1,
    measures=[
        Measure(
            "black_share",
            "DOUBLE",
            "Share of the examined frames that are black, in the worst camera.",
        )
    ],
    rules=[
        Rule(
            QUALITY,
            "black_camera",
            "varies",
            "99% of a frame's sampled values are 24 or less, of 255. A warning from 5% of the "
            "frames examined or a spell of 0.2 s, else info.",
        )
    ],
    monitor=_BlackFrames,
    of_camera=_of_camera,
)
