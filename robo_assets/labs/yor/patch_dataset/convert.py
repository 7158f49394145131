"""One episode's conversion: each camera by itself, and then the three together."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.checks.check import EpisodeData, Timestamps, WatchedCamera
from robo_assets.checks.registry import measures
from robo_assets.checks.runner import Monitors, run_checks
from robo_assets.core.edit import EDIT_INVALID, range_problem
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.plan import JobResult
from robo_assets.episode.record import ACTION, episode_facts
from robo_assets.formats.pt.tensors import PtWriter, TensorSpec, write_pt
from robo_assets.formats.video.colours import LIBRARY
from robo_assets.labs.yor.actions import action_signal, check_logged
from robo_assets.labs.yor.clocks import NS_PER_SECOND, read_ticks
from robo_assets.labs.yor.episode import matched_camera, yor_episode
from robo_assets.labs.yor.layout import ACTION_COLUMNS, CAMERAS, ROBOT_LOG, Camera
from robo_assets.labs.yor.patch_dataset.layout import UNIT_OBSERVATIONS, UNIT_STEPS, CameraReport
from robo_assets.labs.yor.patch_dataset.square import CentreSquares
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.readers.csv import CsvColumns, fill_columns
from robo_assets.readers.episode_reader import EpisodeReader


def convert_camera(
    episode: Path, camera: Camera, settings: YorSettings, keep: slice | None, folder: Path
) -> CameraReport:
    """Puts each frame straight into the observations, at every step that shows it."""
    ticks = read_ticks(episode / ROBOT_LOG, settings.stride, [])  # `assemble_episode` reports on it
    reader = EpisodeReader()
    matched = matched_camera(reader, episode, camera, ticks, settings)
    stream = matched.stream
    positions = list(stream.positions or ())[_steps(episode, ticks.rows, settings.stride, keep)]
    stream = replace(stream, positions=positions, count=len(positions))
    video = reader.videos.info(stream.path)
    monitors = Monitors(video.fps)
    squares, findings = CentreSquares(settings.img_size), list(matched.findings)
    places = defaultdict(list)  # among the observations' pictures, by position
    for step, position in enumerate(positions):
        places[position].append(step * len(CAMERAS) + CAMERAS.index(camera))
    with _observations(folder, len(positions), settings) as observations:
        for position, frame in reader.pictures(stream, reader.positions(stream), findings):
            picture = squares.of(frame)
            monitors.see(picture, position)
            for place in places[position]:
                observations.write_at(place * picture.nbytes, picture.reshape(-1).data)
    watched = WatchedCamera(
        name=camera.view, path=stream.path, fps=monitors.fps, summaries=monitors.summaries()
    )
    watched = matched.with_times(watched, settings)
    library = LIBRARY if video.depends_on_library else None
    return CameraReport(stream, reader.picture_format(stream), watched, findings, library)


def assemble_episode(
    recording_folder: Path,
    cameras: Sequence[CameraReport],
    settings: YorSettings,
    keep: slice | None,
    folder: Path,
) -> JobResult:
    log = recording_folder / ROBOT_LOG
    findings: list[Finding] = []
    ticks = read_ticks(log, settings.stride, findings)
    signal = action_signal(log, settings.stride)
    streams = [camera.stream for camera in cameras]
    episode = yor_episode(ticks, signal, streams)
    logged = EpisodeReader().signals(episode)[ACTION]
    steps = _steps(recording_folder, ticks.rows, settings.stride, keep)
    findings += check_logged(signal, logged, settings)
    actions = fill_columns(logged, signal.names, ACTION_COLUMNS)[steps]
    frames = np.array([stream.positions for stream in streams], np.int64)
    with _observations(folder, frames.shape[1], settings) as observations:
        observations.seal_written()
    write_pt(folder / UNIT_STEPS, {"actions": actions, "frames": frames})

    step_ns = float(np.median(np.diff(ticks.kept_times))) if len(ticks.kept) > 1 else 0
    fps = NS_PER_SECOND / step_ns if step_ns > 0 else None
    # An edit has trimmed its cameras, while all of its actions are checked.
    untrimmed = replace(episode.with_cameras([]), fps=fps)
    read = EpisodeData(untrimmed, {ACTION: logged}, Timestamps(log, ticks.times, NS_PER_SECOND))
    quality = run_checks(read, [camera.watched for camera in cameras])
    for camera in cameras:
        findings += camera.findings
    # The catalog describes the recording, whatever the stride.
    recording = yor_episode(ticks, signal.with_options(CsvColumns, stride=1), streams)
    facts = episode_facts(recording, cameras[0].picture)
    # Facts that have no column serve to compare episodes, which needs every tick of each.
    columns = {measure.name for measure in measures()}
    facts |= {name: value for name, value in quality.facts.items() if name in columns}
    libraries = sorted({camera.library for camera in cameras if camera.library})
    data = {"length": len(actions), "ticks": ticks.rows, "facts": facts, "libraries": libraries}
    return JobResult(data, findings + quality.findings)


def _steps(episode: Path, rows: int, stride: int, keep: slice | None) -> slice:
    """Those of the whole episode whose rows an edit keeps."""
    if problem := range_problem(keep, rows):
        raise BadInput(EDIT_INVALID, episode, problem, "")
    first, stop, _ = (keep or slice(None)).indices(rows)
    steps = slice(-(-first // stride), -(-stop // stride))
    if steps.start == steps.stop:
        raise BadInput(EDIT_INVALID, episode, f"A stride of {stride} takes none of its steps.", "")
    return steps


def _observations(folder: Path, steps: int, settings: YorSettings) -> PtWriter:
    """The cameras share this file. On a cluster they take turns, as NFS needs."""
    shape = (steps, len(CAMERAS), settings.img_size, settings.img_size, 3)
    return PtWriter(folder / UNIT_OBSERVATIONS, TensorSpec(shape, np.uint8), seal=False)
