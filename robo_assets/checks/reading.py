"""Reads an episode for the runner, where a source has no decoding of its own to share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from xxhash import xxh3_128

from robo_assets.checks.check import EpisodeData, WatchedCamera
from robo_assets.checks.description import require_every_step, spare_frames
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.runner import Monitors, run_checks
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, of_camera
from robo_assets.core.manifest import TRAJECTORY_HASH
from robo_assets.episode.control import control_question
from robo_assets.episode.record import ACTION, STATE, Episode, episode_facts
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import EpisodeReader


class DecodedCameras(NamedTuple):
    episode: Episode  # its cameras have their sizes, or have moved to `broken_cameras`
    cameras: list[WatchedCamera]  # those that could be read
    description: QualityResult  # the facts that every source has, and what the readers found


def check_episode(
    reader: EpisodeReader,
    episode: Episode,
    *,
    simulated: bool = False,
    doubts_control: bool = False,
) -> tuple[Episode, QualityResult]:
    """Reads all of it, and runs every check. It comes back as `decode_cameras` leaves it.

    Raises BadInput if its signals are not as it says. With `doubts_control`, it lacks its kind of
    action where the values contradict the one that it has.
    """
    values = reader.signals(episode)
    require_every_step(episode, values)
    if doubts_control and (question := control_question(episode, values)):
        episode = replace(episode, lacks=episode.lacks | {"kind of action": question})
    decoded = decode_cameras(reader, episode)
    checked = run_checks(EpisodeData(episode, values, is_simulated=simulated), decoded.cameras)
    return decoded.episode, combine(checked, decoded.description, _trajectory_hash(values))


def _trajectory_hash(values: Mapping[str, NDArray[Any]]) -> QualityResult:
    """By it an episode keeps its side of the split and its decisions when its id changes."""
    motion = [values[name].tobytes() for name in (STATE, ACTION) if name in values]
    return QualityResult(
        {TRAJECTORY_HASH: xxh3_128(b"".join(motion)).hexdigest()} if motion else {}
    )


def decode_cameras(
    reader: EpisodeReader, episode: Episode, *, in_own_files: bool = False
) -> DecodedCameras:
    """Decodes each frame that a step shows, once.

    Unless the cameras are `in_own_files`, which can stand for them, it also hashes their pictures.
    """
    streams, watched, formats, findings = [], [], [], []
    broken = dict(episode.broken_cameras)
    for camera in episode.cameras:
        monitors, content = Monitors(episode.fps), xxh3_128()
        oddities: list[Finding] = []
        try:
            size = reader.picture_format(camera)
            camera = reader.of(camera).measured(camera, size)
            positions = reader.positions(camera)
            if positions and (num_frames := reader.of(camera).num_frames(camera)):
                oddities += spare_frames(camera, max(positions), num_frames)
            for position, picture in _frames(reader, camera, positions, oddities):
                if not camera.depth:  # the checks of pictures know only colour
                    monitors.see(picture, position - camera.first)
                if not in_own_files:
                    content.update(np.ascontiguousarray(picture).data)
        except BadInput as failure:
            broken[camera.name] = failure.finding.cause
            findings += of_camera(camera.name, [failure.finding])
            continue
        if not in_own_files:
            camera = replace(camera, content_hash=content.hexdigest())
        streams.append(camera)
        formats.append(size)
        findings += of_camera(camera.name, oddities)
        watched.append(
            WatchedCamera(
                name=camera.name,
                path=camera.path,
                fps=monitors.fps,
                summaries=monitors.summaries(),
                name_in_file="" if in_own_files else camera.name,
                frames=[position - camera.first for position in positions],
            )
        )
    episode = replace(episode.with_cameras(streams), broken_cameras=broken)
    facts = episode_facts(episode, formats[0] if formats else None)
    return DecodedCameras(episode, watched, QualityResult(facts, findings))


def _frames(
    reader: EpisodeReader, camera: Stream, positions: Sequence[int], findings: list[Finding]
) -> Iterator[tuple[int, NDArray[Any]]]:
    if camera.depth:
        return ((at, reader.of(camera).depth(camera, at)) for at in sorted(set(positions)))
    return reader.pictures(camera, positions, findings)
