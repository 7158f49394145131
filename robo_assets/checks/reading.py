"""Reads an episode for the runner, where a source has no decoding of its own to share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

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
from robo_assets.episode.record import ACTION, STATE, Episode, PictureFormat, episode_facts
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import EpisodeReader

T = TypeVar("T")
_CAMERAS_AT_ONCE = 4


class _DecodedCamera(NamedTuple):
    stream: Stream
    format: PictureFormat
    watched: WatchedCamera
    oddities: list[Finding]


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
    in_threads: bool = False,
) -> tuple[Episode, QualityResult]:
    """Reads all of it, and runs every check. It comes back as `decode_cameras` leaves it.

    Raises BadInput if its signals are not as it says. With `doubts_control`, it lacks its kind of
    action where the values contradict the one that it has. `in_threads` gives each camera a thread,
    for a file that is so long that other workers may have nothing to do.
    """
    values = reader.signals(episode)
    require_every_step(episode, values)
    if doubts_control and (question := control_question(episode, values)):
        episode = replace(episode, lacks=episode.lacks | {"kind of action": question})
    decoded = decode_cameras(reader, episode, in_threads=in_threads)
    checked = run_checks(EpisodeData(episode, values, is_simulated=simulated), decoded.cameras)
    return decoded.episode, combine(checked, decoded.description, _trajectory_hash(values))


def _trajectory_hash(values: Mapping[str, NDArray[Any]]) -> QualityResult:
    """By it an episode keeps its side of the split and its decisions when its id changes."""
    motion = [values[name].tobytes() for name in (STATE, ACTION) if name in values]
    return QualityResult(
        {TRAJECTORY_HASH: xxh3_128(b"".join(motion)).hexdigest()} if motion else {}
    )


def decode_cameras(
    reader: EpisodeReader, episode: Episode, *, in_own_files: bool = False, in_threads: bool = False
) -> DecodedCameras:
    """Decodes each frame that a step shows, once.

    Unless the cameras are `in_own_files`, which can stand for them, it hashes the pictures of
    those that have no hash yet.
    """
    decode = partial(_decode_camera, fps=episode.fps, in_own_files=in_own_files)
    if in_threads and len(episode.cameras) > 1:
        with ThreadPoolExecutor(_CAMERAS_AT_ONCE) as pool:
            results = list(pool.map(partial(_with_own_reader, decode), episode.cameras))
    else:
        results = [decode(reader, camera) for camera in episode.cameras]
    decoded, findings, broken = [], [], dict(episode.broken_cameras)
    for camera, result in zip(episode.cameras, results, strict=True):
        if isinstance(result, Finding):
            broken[camera.name] = result.cause
            findings += of_camera(camera.name, [result])
        else:
            decoded.append(result)
            findings += of_camera(camera.name, result.oddities)
    episode = replace(episode.with_cameras(one.stream for one in decoded), broken_cameras=broken)
    facts = episode_facts(episode, decoded[0].format if decoded else None)
    return DecodedCameras(episode, [one.watched for one in decoded], QualityResult(facts, findings))


def _with_own_reader(decode: Callable[[EpisodeReader, Stream], T], camera: Stream) -> T:
    with closing(EpisodeReader()) as reader:
        return decode(reader, camera)


def _decode_camera(
    reader: EpisodeReader, camera: Stream, *, fps: float | None, in_own_files: bool
) -> _DecodedCamera | Finding:
    monitors, content = Monitors(fps), xxh3_128()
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
            if not (in_own_files or camera.content_hash):
                content.update(np.ascontiguousarray(picture).data)
    except BadInput as failure:
        return failure.finding
    if not (in_own_files or camera.content_hash):
        camera = replace(camera, content_hash=content.hexdigest())
    watched = WatchedCamera(
        name=camera.name,
        path=camera.path,
        fps=monitors.fps,
        summaries=monitors.summaries(),
        name_in_file="" if in_own_files else camera.name,
        frames=[position - camera.first for position in positions],
    )
    return _DecodedCamera(camera, size, watched, oddities)


def _frames(
    reader: EpisodeReader, camera: Stream, positions: Sequence[int], findings: list[Finding]
) -> Iterator[tuple[int, NDArray[Any]]]:
    if camera.depth:
        return ((at, reader.of(camera).depth(camera, at)) for at in sorted(set(positions)))
    return reader.of(camera).pictures_to_check(camera, positions, findings)
