"""Reads one YOR episode with every tick, for sets. Only jobs import it."""

from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from robo_assets.checks.checking import check_cameras, of_camera
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.signal_checks import check_signals
from robo_assets.checks.signals import check_clock
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Stamped
from robo_assets.labs.yor.actions import action_signal, check_logged
from robo_assets.labs.yor.clocks import NS_PER_SECOND, read_ticks
from robo_assets.labs.yor.episode import matched_camera, yor_episode
from robo_assets.labs.yor.layout import ACTION_COLUMNS, ACTION_PARTS, CAMERAS, ROBOT_LOG
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.readers.csv import CsvColumns
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.table.stored_table import Checked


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
        results = [
            check_clock(log, ticks.times, per_second=NS_PER_SECOND),
            check_signals(episode, {ACTION: logged}),
        ]
        cameras, broken = [], {}
        for camera in CAMERAS:
            try:
                stream, quality = matched_camera(reader, folder, camera, ticks, settings)
                cameras.append(stream)
            except BadInput as failure:
                broken[camera.view] = failure.finding.cause
                quality = QualityResult(findings=[failure.finding])
            results.append(of_camera(camera.view, quality))
        action = replace(
            signal.with_options(CsvColumns, names=ACTION_COLUMNS, filled=bool(fills)),
            names=ACTION_COLUMNS,
            parts=ACTION_PARTS,
            clock=Stamped(((ticks.times - ticks.times[0]) / NS_PER_SECOND).tolist()),
        )
        episode = replace(episode, streams=[action, *cameras], broken_cameras=broken)
        episode, pictures = check_cameras(reader, episode, in_own_files=True)
    quality = combine(*results, pictures)
    return Checked(episode, quality.facts, findings + quality.findings)
