"""The check of how far in time each action lies from the frame that is shown with it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from robo_assets.checks.check import (
    QUALITY,
    Check,
    EpisodeData,
    Measure,
    WatchedCamera,
)
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.core.findings import AnyPath, warning
from robo_assets.core.rules import Rule

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


SKEW_MS = 200


def _of_camera(camera: WatchedCamera, summary: None, data: EpisodeData) -> QualityResult:
    limit_ms = SKEW_MS if camera.allowed_skew_ms is None else camera.allowed_skew_ms
    return check_skew(camera.path, camera.skew_ms, limit_ms=limit_ms)


def check_skew(path: AnyPath, offsets_ms: ArrayLike, *, limit_ms: float = SKEW_MS) -> QualityResult:
    """`offsets_ms` holds, for each action, its frame's time less its own."""
    distances = np.abs(np.asarray(offsets_ms, dtype=np.float64))
    distances = distances[np.isfinite(distances)]
    if not distances.size:
        return QualityResult()
    worst = float(distances.max())
    findings = []
    if worst > limit_ms:
        findings.append(
            warning(
                "camera_skew",
                path,
                f"{np.count_nonzero(distances > limit_ms):,} of {distances.size:,} actions are "
                f"more than {limit_ms:g} ms from their frame, and one is {worst:,.0f} ms from it.",
                "Check that the camera ran throughout and shares the robot's clock, "
                "or exclude the episode.",
            ).measuring(worst)
        )
    return QualityResult({"max_skew_ms": round(worst, 3)}, findings)


CHECK = Check(
    version=1,
    measures=[
        Measure(
            "max_skew_ms",
            "DOUBLE",
            "Largest distance between an action and the frame shown with it, in the worst camera.",
        )
    ],
    rules=[
        Rule(
            QUALITY,
            "camera_skew",
            "varies",
            "An action is more than 200 ms from the frame shown with it. An error in YOR, where "
            "`max_sync_gap_ms` is the limit.",
        )
    ],
    of_camera=_of_camera,
)
