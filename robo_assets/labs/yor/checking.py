"""Reads one YOR episode with every tick, for sets. Only jobs import it."""

from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from robo_assets.checks.check import EpisodeData, Timestamps
from robo_assets.checks.reading import decode_cameras
from robo_assets.checks.result import combine
from robo_assets.checks.runner import run_checks
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, of_camera
from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Stamped
from robo_assets.labs.yor.actions import action_signal, check_logged
from robo_assets.labs.yor.clocks import NS_PER_SECOND, read_ticks
from robo_assets.labs.yor.episode import matched_camera, yor_episode
from robo_assets.labs.yor.further_columns import further_columns
from robo_assets.labs.yor.layout import ACTION_COLUMNS, ACTION_PARTS, CAMERAS, ROBOT_LOG
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.readers.csv import CsvColumns
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.table.file_table import Checked


def check_recording(folder: Path, settings: YorSettings) -> Checked:
    log = folder / ROBOT_LOG
    findings: list[Finding] = []
    ticks = read_ticks(log, 1, findings)
    signal = action_signal(log, 1)
    episode = yor_episode(ticks, signal, [])
    if episode.fps is None:
        cause = "It has one tick, or its clock does not run, so it has no rate."
        raise BadInput("rate_unknown", log, cause, "Restore the log, or exclude the episode.")
    with closing(EpisodeReader()) as reader:
        logged = reader.signals(episode)[ACTION]
        fills = check_logged(signal, logged, settings)
        findings += fills
        data = EpisodeData(episode, {ACTION: logged}, Timestamps(log, ticks.times, NS_PER_SECOND))
        matched, broken = {}, {}
        for camera in CAMERAS:
            try:
                matched[camera.view] = matched_camera(reader, folder, camera, ticks, settings)
                findings += of_camera(camera.view, matched[camera.view].findings)
            except BadInput as failure:
                broken[camera.view] = failure.finding.cause
                findings += of_camera(camera.view, [failure.finding])
        action = replace(
            signal.with_options(CsvColumns, names=ACTION_COLUMNS, filled=bool(fills)),
            names=ACTION_COLUMNS,
            parts=ACTION_PARTS,
            clock=Stamped(((ticks.times - ticks.times[0]) / NS_PER_SECOND).tolist()),
        )
        streams = [action, *(camera.stream for camera in matched.values())]
        episode = replace(episode, streams=streams, broken_cameras=broken)
        decoded = decode_cameras(reader, episode, in_own_files=True)
    watched = [matched[camera.name].with_times(camera, settings) for camera in decoded.cameras]
    quality = combine(run_checks(data, watched), decoded.description)
    columns, left_out = further_columns(log)
    episode = replace(decoded.episode.with_signals([action, *columns]), left_out=left_out)
    return Checked(episode, quality.facts, findings + quality.findings)
