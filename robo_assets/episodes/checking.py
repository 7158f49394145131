"""The quality checks that need nothing but an episode's record."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from xxhash import xxh3_128

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episodes.quality.frames import CameraMonitor
from robo_assets.episodes.quality.lengths import unequal_lengths
from robo_assets.episodes.quality.result import QualityResult, combine
from robo_assets.episodes.quality.signals import check_actions, check_clock, check_state
from robo_assets.episodes.reader import EpisodeReader
from robo_assets.episodes.record import ACTION, STATE, TIMESTAMP, Episode, episode_facts
from robo_assets.episodes.signature import signature
from robo_assets.episodes.stream import Stream


def check_episode(
    reader: EpisodeReader, episode: Episode, *, simulated: bool = False
) -> tuple[Episode, QualityResult]:
    """Reads all of it. The facts are the catalog's columns.

    The episode comes back as `check_cameras` leaves it.
    """
    values = reader.signals(episode)
    results = [_check_lengths(episode, values)]
    if ACTION in values:
        results.append(check_motion(episode, values[ACTION], values.get(STATE)))
        results.append(signature(values.get(STATE), values[ACTION]))
    if TIMESTAMP in values:
        results.append(check_clock(episode.signals[TIMESTAMP].path, values[TIMESTAMP].ravel()))
    episode, cameras = check_cameras(reader, episode, simulated=simulated)
    return episode, combine(*results, cameras)


def check_cameras(
    reader: EpisodeReader,
    episode: Episode,
    *,
    simulated: bool = False,
    in_own_files: bool = False,
) -> tuple[Episode, QualityResult]:
    """Gives each camera its size, and moves those that cannot be read to `broken_cameras`.

    Unless they are `in_own_files`, which can stand for them, it also hashes each one's pictures.
    """
    cameras, formats, results, broken = [], [], [], dict(episode.broken_cameras)
    for camera in episode.cameras:
        name, content = "" if in_own_files else camera.name, xxh3_128()
        monitor = CameraMonitor(camera.path, fps=episode.fps, camera=name, simulated=simulated)
        findings: list[Finding] = []
        try:
            size = reader.picture_format(camera)
            camera = reader.of(camera).measured(camera, size)
            for position, picture in reader.pictures(camera, reader.positions(camera), findings):
                monitor.see(picture, position - camera.first)
                if not in_own_files:
                    content.update(np.ascontiguousarray(picture).data)
        except BadInput as failure:
            broken[camera.name] = failure.finding.cause
            results.append(of_camera(camera.name, QualityResult(findings=[failure.finding])))
            continue
        cameras.append(
            camera if in_own_files else replace(camera, content_hash=content.hexdigest())
        )
        formats.append(size)
        quality = combine(QualityResult(findings=findings), monitor.assess())
        results.append(of_camera(camera.name, quality))
    episode = replace(episode.with_cameras(cameras), broken_cameras=broken)
    facts = episode_facts(episode, formats[0] if formats else None)
    return episode, combine(QualityResult(facts), *results)


def trajectory_hash(state: NDArray[Any], action: NDArray[Any]) -> str:
    """Of a LeRobot episode."""
    return xxh3_128(state.tobytes() + action.tobytes()).hexdigest()


def of_camera(camera: str, result: QualityResult) -> QualityResult:
    return QualityResult(result.facts, [replace(each, camera=camera) for each in result.findings])


def check_motion(
    episode: Episode, actions: NDArray[Any], *states: NDArray[Any] | None
) -> QualityResult:
    """Of several records of the state, the first that is dead gets the finding."""
    signal = episode.signals[ACTION]
    positions = commanded_positions(signal, actions)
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
    streams += [(t.path, t.name, t.count) for t in episode.cameras if t.count is not None]
    findings: list[Finding] = []
    for path, name, rows in streams:
        remedy = "Copy the file again, or exclude the episode."
        findings += unequal_lengths(path, {name: rows}, episode.num_steps, "step", remedy)
    return QualityResult(findings=findings)


def commanded_positions(signal: Stream, actions: NDArray[Any]) -> NDArray[Any]:
    """Sums the steps that a delta controller takes. A gripper's open or shut stays as it is."""
    if signal.control != "delta":
        return actions
    steps = actions.reshape(len(actions), -1).astype(np.float64)
    steps[~np.isfinite(steps)] = 0
    is_switch = ((steps == steps.min(axis=0)) | (steps == steps.max(axis=0))).all(axis=0)
    return np.where(is_switch, steps, steps.cumsum(axis=0))
