"""One episode's conversion: each camera by itself, and then the three together."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.core.plan import JobResult
from robo_assets.episodes.quality.assessment import Assessment, combine
from robo_assets.episodes.quality.frames import CameraMonitor
from robo_assets.episodes.quality.signals import check_actions, check_clock, check_skew
from robo_assets.formats.pt.tensors import PtWriter, TensorSpec, write_pt
from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.sequential import read_frames
from robo_assets.outputs.yor_patch.jobs import CameraReport
from robo_assets.outputs.yor_patch.layout import UNIT_OBSERVATIONS, UNIT_STEPS
from robo_assets.outputs.yor_patch.square import CentreSquares
from robo_assets.settings.yor import YorSettings
from robo_assets.sources.yor.actions import read_actions
from robo_assets.sources.yor.clocks import read_frame_times, read_ticks
from robo_assets.sources.yor.layout import CAMERAS, ROBOT_LOG, Camera
from robo_assets.sources.yor.matching import match_by_number, match_by_time

_NS_PER_SECOND = 10**9


def convert_camera(
    episode: Path, camera: Camera, settings: YorSettings, folder: Path
) -> CameraReport:
    """Writes each frame that a kept tick shows, once and in the video's order, as bare pixels."""
    ticks = read_ticks(episode / ROBOT_LOG, settings.stride, [])  # `assemble_episode` reports on it
    path = episode / camera.video
    video = probe(path)
    findings = list(video.findings)
    clock = Assessment()
    if camera.times:
        times = read_frame_times(episode / camera.times, findings)
        clock = check_clock(episode / camera.times, times, per_second=_NS_PER_SECOND)
        match = match_by_time(
            path, video.num_frames, camera.times, times, ticks, settings.frame_tolerance, findings
        )
    else:
        match = match_by_number(path, video.num_frames, ticks, settings.frame_tolerance, findings)

    monitor, squares = CameraMonitor(path, fps=video.fps), CentreSquares(settings.img_size)
    with open(folder / camera.view, "wb") as pictures:
        for position, frame in read_frames(path, video, match.frames, findings):
            picture = squares.of(frame)
            monitor.see(picture, position)
            pictures.write(picture.data)
    skew = check_skew(path, match.offsets_ns / 1e6, limit_ms=settings.max_sync_gap_ms)
    quality = combine(clock, skew, monitor.assess())
    return CameraReport(match.frames.tolist(), quality.facts, findings + quality.findings)


def assemble_episode(
    episode: Path, cameras: Sequence[CameraReport], settings: YorSettings, folder: Path
) -> JobResult:
    log = episode / ROBOT_LOG
    findings: list[Finding] = []
    ticks = read_ticks(log, settings.stride, findings)
    actions = read_actions(log, settings.stride, findings)
    frames = np.array([camera.frames for camera in cameras], np.int64)
    _interleave(frames, settings.img_size, folder)
    write_pt(folder / UNIT_STEPS, {"actions": actions.filled, "frames": frames})

    step_ns = float(np.median(np.diff(ticks.kept_times))) if len(ticks.kept) > 1 else 0
    fps = _NS_PER_SECOND / step_ns if step_ns > 0 else None
    quality = combine(
        check_clock(log, ticks.times, per_second=_NS_PER_SECOND),
        check_actions(
            log, actions.logged, names=actions.logged_names, fps=fps, stride=settings.stride
        ),
        *(Assessment(camera.facts, list(camera.findings)) for camera in cameras),
    )
    data = {"length": len(ticks.kept), "ticks": ticks.rows, "facts": quality.facts}
    return JobResult(data, findings + quality.findings)


def _interleave(frames: NDArray[np.int64], side: int, folder: Path) -> None:
    """Merges the cameras' files into the observations, and deletes them.

    The cameras do not write there themselves: NFS can lose data when machines share a file.
    """
    places = np.array([np.unique(shown, return_inverse=True)[1] for shown in frames])
    step = np.empty((len(CAMERAS), side, side, 3), np.uint8)
    spec = TensorSpec((frames.shape[1], *step.shape), np.uint8)
    with ExitStack() as stack:
        observations = stack.enter_context(PtWriter(folder / UNIT_OBSERVATIONS, spec))
        files = [stack.enter_context(open(folder / camera.view, "rb")) for camera in CAMERAS]
        for row in places.T:
            for file, place, picture in zip(files, row.tolist(), step, strict=True):
                file.seek(place * picture.nbytes)
                if file.readinto(picture.data) != picture.nbytes:
                    raise OSError(f"{file.name} is shorter than what was written to it")
            observations.append(step)
    for camera in CAMERAS:
        (folder / camera.view).unlink()
