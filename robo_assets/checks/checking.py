"""The quality checks that need nothing but an episode's record."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from xxhash import xxh3_128

from robo_assets.checks.frames import CameraMonitor
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.signal_checks import check_signals
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.record import Episode, episode_facts
from robo_assets.readers.episode_reader import EpisodeReader


def check_episode(
    reader: EpisodeReader, episode: Episode, *, simulated: bool = False
) -> tuple[Episode, QualityResult]:
    """Reads all of it. The facts are the catalog's columns.

    The episode comes back as `check_cameras` leaves it.
    """
    signals = check_signals(episode, reader.signals(episode))
    episode, cameras = check_cameras(reader, episode, simulated=simulated)
    return episode, combine(signals, cameras)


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
