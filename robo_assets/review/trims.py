"""The warnings that an episode's trim has dealt with.

A finding names only the first or the worst of its places, so the checks run again on the kept
steps. A warning is dealt with if they find it in the whole episode, and in none of its ranges.
A range that is too short for a check to notice anything proves nothing.
"""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import NamedTuple

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from robo_assets.catalog.queries import ask
from robo_assets.checks.actions import JUMP_FEWEST_MOVES
from robo_assets.checks.check import ASSUMED_FPS, EpisodeData, WatchedCamera
from robo_assets.checks.frozen_camera import FROZEN_SECONDS
from robo_assets.checks.registry import checks_version, picture_checks
from robo_assets.checks.runner import Monitors, run_checks
from robo_assets.checks.thumbnails import THUMBNAIL_SIDE
from robo_assets.core.digest import digest
from robo_assets.core.home import Home
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.records import caches
from robo_assets.review.opening import (
    EPISODE_COLUMNS,
    READ_FAILURES,
    CatalogEpisode,
    open_episode,
)

_QUICK_SECONDS = 0.5
_TRIMMED_WITH_WARNINGS = f"""
    SELECT row({EPISODE_COLUMNS}), d.ranges, list(DISTINCT f.rule ORDER BY f.rule)
    FROM edits d JOIN episodes e USING (episode_id)
    JOIN (FROM stored.findings SEMI JOIN stored.present USING (record)) f USING (episode_id)
    WHERE len(d.ranges) > 0 AND NOT d.is_outdated AND f.severity = 'warning' AND e.status = 'ok'
    GROUP BY ALL
"""


class DealtWith(NamedTuple):
    rules: dict[str, list[str]]  # by episode id
    is_complete: bool = True


class Trims:
    """It remembers its answers, also in a cache, as finding one may take a decoding."""

    def __init__(self, home: Home) -> None:
        self._home, self._turn = home, threading.Lock()
        self._cache = home.records / "review" / "trims.v2"
        self._known = caches.load_checked(self._cache, dict[str, list[str]]) or {}

    def dealt_with(self, catalog: DuckDBPyConnection, *, wait: bool) -> DealtWith:
        """Unless the caller will `wait`, it gives what it has found within a moment."""
        trimmed = {}
        for columns, ranges, rules in ask(catalog, _TRIMMED_WITH_WARNINGS).rows:
            listed = CatalogEpisode(*columns)
            kept = [slice(steps["first_step"], steps["end_step"]) for steps in ranges]
            key = digest(listed.episode_id, listed.content_hash, ranges, rules, checks_version())
            trimmed[key] = listed, kept, rules
        deadline, is_complete = time.monotonic() + _QUICK_SECONDS, trimmed.keys() <= {*self._known}
        if not is_complete and self._turn.acquire(blocking=wait):
            try:
                for key in trimmed.keys() - self._known.keys():
                    if not wait and time.monotonic() > deadline:
                        break
                    self._known = self._known | {key: self._judge(*trimmed[key])}
                present = {key: self._known[key] for key in trimmed if key in self._known}
                caches.save_checked(self._home, self._cache, present)
                is_complete = len(present) == len(trimmed)
            finally:
                self._turn.release()
        found = ((trimmed[key][0].episode_id, self._known.get(key)) for key in trimmed)
        return DealtWith({name: rules for name, rules in found if rules}, is_complete)

    def _judge(self, listed: CatalogEpisode, kept: Sequence[slice], rules: list[str]) -> list[str]:
        runs = _joined(kept)
        try:
            episode = open_episode(self._home, listed)
            whole, *ranges = _warnings(episode, [slice(None), *runs], rules)
        except READ_FAILURES:
            return []
        shortest = min(len(range(episode.num_steps or 0)[run]) for run in runs)
        if shortest <= 2 * JUMP_FEWEST_MOVES:
            whole.discard("action_jump")
        if shortest <= FROZEN_SECONDS * (episode.fps or ASSUMED_FPS):
            whole.discard("frozen_camera")
        return [rule for rule in rules if rule in whole.difference(*ranges)]


def _joined(kept: Sequence[slice]) -> list[slice]:
    """A cut that leaves no step out deals with nothing, so ranges that touch count as one."""
    runs: list[slice] = []
    for steps in kept:
        if runs and runs[-1].stop == steps.start:
            steps = slice(runs.pop().start, steps.stop)
        runs.append(steps)
    return runs


def _warnings(episode: Episode, parts: Sequence[slice], wanted: Collection[str]) -> list[set[str]]:
    """The rules under which the checks warn of each part, were it an episode."""
    of_pictures = {rule.rule for check in picture_checks().values() for rule in check.rules}
    cameras = [] if of_pictures.isdisjoint(wanted) else episode.cameras
    names = episode.signals.keys() & {STATE, ACTION, TIMESTAMP}
    with closing(EpisodeReader()) as reader:
        values = reader.signals(episode, *names) if names else {}
        watched = [_watched(reader, one, episode.fps, parts) for one in cameras if not one.depth]
    warnings = []
    for number, part in enumerate(parts):
        data = EpisodeData(
            replace(episode, num_steps=None), {name: rows[part] for name, rows in values.items()}
        )
        findings = run_checks(data, [camera[number] for camera in watched]).findings
        warnings.append({finding.rule for finding in findings if finding.severity == "warning"})
    return warnings


def _watched(
    reader: EpisodeReader, camera: Stream, fps: float | None, parts: Sequence[slice]
) -> list[WatchedCamera]:
    """Each picture is decoded once, and shown to the monitors of every part that has it."""
    positions, converter = reader.positions(camera), RgbConverter()
    watching = [(range(len(positions))[part], Monitors(fps)) for part in parts]
    for step, position in enumerate(positions):
        frame = reader.of(camera).frame(camera, position)
        picture = converter.thumbnail(frame, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        for steps, monitors in watching:
            if step in steps:
                monitors.see(picture, step - steps.start)
    return [
        WatchedCamera(
            name=camera.name,
            path=camera.path,
            fps=monitors.fps,
            summaries=monitors.summaries(),
            frames=range(len(steps)),
        )
        for steps, monitors in watching
    ]
