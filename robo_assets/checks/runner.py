"""Applies every registered check to what a source has read.

A source shows each camera's pictures to `Monitors` as it decodes them, and then calls `run_checks`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from robo_assets.checks.check import ASSUMED_FPS, Check, EpisodeData, WatchedCamera
from robo_assets.checks.registry import all_checks
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.thumbnails import thumbnail_of
from robo_assets.core.findings import Finding
from robo_assets.core.manifest import EpisodeRow

if TYPE_CHECKING:
    from robo_assets.readers.base import Picture


class Monitors:
    """Shows one camera of one episode to every check of pictures. It keeps no picture."""

    def __init__(self, fps: float | None = None) -> None:
        self.fps = fps or ASSUMED_FPS
        self._monitors = {
            name: check.monitor(self.fps) for name, check in all_checks().items() if check.monitor
        }
        self._last_frame: int | None = None

    def see(self, picture: Picture, frame: int) -> None:
        """`frame` counts from the episode's first. Unless it follows the last, it is ignored."""
        if self._last_frame is not None and frame <= self._last_frame:
            return
        self._last_frame = int(frame)
        thumbnail = thumbnail_of(picture)
        for monitor in self._monitors.values():
            monitor.see(thumbnail, self._last_frame)

    def summaries(self) -> dict[str, Any]:
        """What each check saw, by its name. They are plain values, which a source may store."""
        if self._last_frame is None:
            return {}
        return {name: monitor.summary() for name, monitor in self._monitors.items()}


def run_checks(data: EpisodeData, cameras: Sequence[WatchedCamera] = ()) -> QualityResult:
    """The findings about one episode, and each measure's worst value."""
    checks = all_checks()
    results = [check.of_signals(data) for check in checks.values() if check.of_signals]
    for camera in cameras:
        results += [_check_camera(name, check, camera, data) for name, check in checks.items()]
    return combine(*results)


def check_partition(episodes: Sequence[EpisodeRow]) -> list[Finding]:
    """The findings that come from comparing a partition's episodes with each other."""
    findings = []
    for check in all_checks().values():
        if check.of_partition:
            findings += check.of_partition(episodes)
    return findings


def compare_episodes(episodes: Sequence[EpisodeRow]) -> Sequence[EpisodeRow]:
    """A partition's episodes, with the measures that come from comparing them."""
    for check in all_checks().values():
        if check.compared:
            episodes = check.compared(episodes)
    return episodes


def _check_camera(
    name: str, check: Check, camera: WatchedCamera, data: EpisodeData
) -> QualityResult:
    summary = camera.summaries.get(name)
    if not check.of_camera or (check.monitor and summary is None):
        return QualityResult()
    result = check.of_camera(camera, summary, data)
    findings = [replace(finding, camera=camera.name) for finding in result.findings]
    if check.monitor and data.is_simulated:
        findings = [replace(finding, severity="info") for finding in findings]
    return QualityResult(result.facts, findings)
