"""A YOR recording as an episode: a step for each kept tick of the robot's log."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.check import Timestamps, WatchedCamera
from robo_assets.checks.intervals import mean_interval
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


class MatchedCamera(NamedTuple):
    stream: Stream  # with the frame that each kept tick shows
    findings: list[Finding]
    timestamps: Timestamps | None  # of a wrist camera's frames
    skew_ms: NDArray[np.float64]  # for each kept tick, its frame's time less its own

    def with_times(self, watched: WatchedCamera, settings: YorSettings) -> WatchedCamera:
        """Adds what the checks must know of this camera's clock."""
        return replace(
            watched,
            timestamps=self.timestamps,
            skew_ms=self.skew_ms,
            allowed_skew_ms=settings.max_sync_gap_ms,
        )


def matched_camera(
    reader: EpisodeReader, folder: Path, camera: Camera, ticks: Ticks, settings: YorSettings
) -> MatchedCamera:
    path, tolerance = folder / camera.video, settings.frame_tolerance
    video = reader.videos.info(str(path))
    findings: list[Finding] = list(video.findings)
    _refuse_late_start(path, video.passed_over)
    timestamps = None
    if camera.times:
        times = read_frame_times(
            folder / camera.times, video.num_frames, settings.max_sync_gap_ms, findings
        )
        timestamps = Timestamps(folder / camera.times, times, NS_PER_SECOND)
        match = match_by_time(
            path, video.num_frames, camera.times, times, ticks, tolerance, findings
        )
    else:
        match = match_by_number(path, video.num_frames, ticks, tolerance, findings)
    skew_ms = match.offsets_ns / 1e6
    _refuse_distant_frames(path, skew_ms, settings.max_sync_gap_ms)
    positions = match.frames.tolist()
    stream = replace(_unmatched(folder, camera), count=len(positions), positions=positions)
    return MatchedCamera(stream, findings, timestamps, skew_ms)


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


def _refuse_distant_frames(video: Path, skew_ms: NDArray[np.float64], limit_ms: float) -> None:
    """It comes before any decoding, which such an episode is not worth."""
    distances = np.abs(skew_ms)
    if distant := np.count_nonzero(distances > limit_ms):
        raise BadInput(
            "camera_skew",
            video,
            f"{distant:,} of {len(distances):,} actions are more than {limit_ms:g} ms from their "
            f"frame, and one is {distances.max():,.0f} ms from it.",
            "Check that the camera ran throughout and shares the robot's clock, or exclude the "
            f"episode. To accept such pairs, raise `max_sync_gap_ms` {under('yor')}.",
        )


def yor_episode(ticks: Ticks, actions: Stream, cameras: Sequence[Stream]) -> Episode:
    """It has no state: the log holds only what was commanded."""
    period_ns = mean_interval(ticks.times)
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
                cameras[place] = matched_camera(reader, folder, camera, ticks, settings).stream
        return yor_episode(ticks, action_signal(log, 1), cameras)
    return Episode(robot_type="yor", streams=cameras)
