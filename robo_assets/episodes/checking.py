"""The quality checks that need nothing but an episode's record."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episodes.quality.frames import CameraMonitor
from robo_assets.episodes.quality.lengths import unequal_lengths
from robo_assets.episodes.quality.result import QualityResult, combine
from robo_assets.episodes.quality.signals import check_actions, check_clock, check_state
from robo_assets.episodes.reader import EpisodeReader
from robo_assets.episodes.record import ACTION, STATE, TIMESTAMP, Episode, Track, episode_facts


def check_episode(reader: EpisodeReader, episode: Episode) -> QualityResult:
    """Reads all of it. The facts are the catalog's columns, with the quality measures."""
    values = reader.signals(episode)
    results = [_check_lengths(episode, values)]
    if ACTION in values:
        results.append(check_motion(episode, values[ACTION], values.get(STATE)))
    if TIMESTAMP in values:
        results.append(check_clock(episode.signals[TIMESTAMP].path, values[TIMESTAMP].ravel()))
    results += [_check_camera(reader, track, episode.fps) for track in episode.cameras]
    picture = reader.picture_format(episode.cameras[0]) if episode.cameras else None
    return combine(QualityResult(episode_facts(episode, picture)), *results)


def check_motion(
    episode: Episode, actions: NDArray[Any], *states: NDArray[Any] | None
) -> QualityResult:
    """Of several records of the state, the first that is dead gets the finding."""
    signal = episode.signals[ACTION]
    positions = _integrate_deltas(actions) if signal.control == "delta" else actions
    result = check_actions(signal.path, positions, names=signal.names, fps=episode.fps)
    path, names = (s.path, s.names) if (s := episode.signals.get(STATE)) else (signal.path, ())
    checks = (
        check_state(path, rows, positions, names=names) for rows in states if rows is not None
    )
    return combine(result, next((check for check in checks if check.findings), QualityResult()))


def _check_lengths(episode: Episode, values: dict[str, NDArray[Any]]) -> QualityResult:
    if episode.num_steps is None:
        return QualityResult()
    streams = [(episode.signals[name].path, name, len(rows)) for name, rows in values.items()]
    streams += [(t.path, t.camera, t.count) for t in episode.cameras if t.count is not None]
    findings: list[Finding] = []
    for path, name, rows in streams:
        remedy = "Copy the file again, or exclude the episode."
        findings += unequal_lengths(path, {name: rows}, episode.num_steps, "step", remedy)
    return QualityResult(findings=findings)


def _integrate_deltas(actions: NDArray[Any]) -> NDArray[np.float64]:
    """Sums the steps that a delta controller takes. A gripper's open or shut stays as it is."""
    steps = actions.reshape(len(actions), -1).astype(np.float64)
    steps[~np.isfinite(steps)] = 0
    is_switch = ((steps == steps.min(axis=0)) | (steps == steps.max(axis=0))).all(axis=0)
    return np.where(is_switch, steps, steps.cumsum(axis=0))


def _check_camera(reader: EpisodeReader, track: Track, fps: float | None) -> QualityResult:
    findings: list[Finding] = []
    monitor = CameraMonitor(track.path, fps=fps, camera=track.camera)
    for position, picture in reader.pictures(track, reader.positions(track), findings):
        monitor.see(picture, position - track.first)
    return combine(QualityResult(findings=findings), monitor.assess())
