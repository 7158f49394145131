"""A YOR recording as an episode: a step for each kept tick of the robot's log."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.signals import LATE_TICK, check_clock, check_skew
from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.names import counted
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.labs.yor.actions import action_signal
from robo_assets.labs.yor.clocks import NS_PER_SECOND, Ticks, read_frame_times, read_ticks
from robo_assets.labs.yor.layout import CAMERAS, ROBOT_LOG, Camera
from robo_assets.labs.yor.matching import match_by_number, match_by_time
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.readers.csv import CsvColumns
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import VideoFile


def matched_camera(
    reader: EpisodeReader, folder: Path, camera: Camera, ticks: Ticks, settings: YorSettings
) -> tuple[Stream, QualityResult]:
    """The frame that each kept tick shows, and how well the clocks agree."""
    path, tolerance = folder / camera.video, settings.frame_tolerance
    video = reader.videos.info(str(path))
    findings: list[Finding] = list(video.findings)
    _refuse_late_start(path, video.passed_over)
    clock = QualityResult()
    if camera.times:
        times = read_frame_times(
            folder / camera.times, video.num_frames, settings.max_sync_gap_ms, findings
        )
        clock = check_clock(folder / camera.times, times, per_second=NS_PER_SECOND)
        match = match_by_time(
            path, video.num_frames, camera.times, times, ticks, tolerance, findings
        )
    else:
        match = match_by_number(path, video.num_frames, ticks, tolerance, findings)
    skew = check_skew(path, match.offsets_ns / 1e6, limit_ms=settings.max_sync_gap_ms)
    for finding in skew.findings:
        remedy = f"{finding.remedy} To accept such pairs, raise `max_sync_gap_ms` {under('yor')}."
        raise BadInput(finding.rule, path, finding.cause, remedy)
    positions = match.frames.tolist()
    stream = replace(_unmatched(folder, camera), count=len(positions), positions=positions)
    return stream, combine(QualityResult(findings=findings), clock, skew)


def _unmatched(folder: Path, camera: Camera) -> Stream:
    return camera_stream(camera.view, Locator.of(folder / camera.video, VideoFile(upright=True)))


def _refuse_late_start(video: Path, passed_over: int) -> None:
    """The logs count frames from the first that was recorded."""
    if passed_over:
        raise BadInput(
            "video_starts_late",
            video,
            f"Its first {counted(passed_over, 'frame')} cannot be decoded without earlier ones, "
            "which it lacks, so every tick would show a later frame than its own.",
            "Copy the video as the recorder wrote it, or exclude the episode.",
        )


def yor_episode(ticks: Ticks, actions: Stream, cameras: Sequence[Stream]) -> Episode:
    """It has no state: the log holds only what was commanded."""
    steps = np.diff(ticks.times)
    # The mean evens out jitter; leaving out the long steps, dropped ticks.
    usual = steps[(steps > 0) & (steps < LATE_TICK * np.median(steps))] if len(steps) else steps
    period_ns = float(usual.mean()) if len(usual) else 0
    stride = actions.options(CsvColumns).stride
    return Episode(
        robot_type="yor",
        fps=float(f"{NS_PER_SECOND / period_ns / stride:.4g}") if period_ns > 0 else None,
        num_steps=len(ticks.kept),
        streams=[actions, *cameras],
    )


def read_episode(folder: Path, settings: YorSettings) -> Episode:
    """With every tick. A camera whose frames cannot be matched to them has its whole video."""
    log, reader = folder / ROBOT_LOG, EpisodeReader()
    cameras = [_unmatched(folder, camera) for camera in CAMERAS]
    settings = replace(settings, max_sync_gap_ms=math.inf)  # whoever looks should see the skew
    with suppress(BadInput):
        ticks = read_ticks(log, 1, [])
        for place, camera in enumerate(CAMERAS):
            with suppress(BadInput):
                cameras[place] = matched_camera(reader, folder, camera, ticks, settings)[0]
        return yor_episode(ticks, action_signal(log, 1), cameras)
    return Episode(robot_type="yor", streams=cameras)
