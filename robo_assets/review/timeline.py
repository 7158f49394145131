"""Where on an episode's timeline its findings and its idle spans lie. A span leaves out its end."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.checks.check import ASSUMED_FPS
from robo_assets.checks.registry import picture_checks
from robo_assets.checks.vectors import commanded_positions, still_steps
from robo_assets.episode.record import ACTION, Episode
from robo_assets.readers.episode_reader import messages_of, places_of
from robo_assets.review.places import named_camera
from robo_assets.sets.idle import IdleRule
from robo_assets.sets.index import Feature, Member
from robo_assets.sets.settings import SetSettings

Span = tuple[int, int]

_SHORTEST_PAUSE_SECONDS = 0.5


def motion_span(
    episode: Episode, values: Mapping[str, NDArray[Any]], margin_s: float | None = None
) -> Span | None:
    """What a set's `trim_idle` would keep."""
    if ACTION not in values or not all(np.isfinite(rows).all() for rows in values.values()):
        return None
    features = {}
    for name, rows in values.items():
        own = episode.signals[name]
        features[name] = Feature(
            own.dtype, rows.shape[1], own.names, own.parts, own.control, own.absolute_parts
        )
    seconds = SetSettings().idle_margin_s if margin_s is None else margin_s
    rule = IdleRule(round(seconds * (episode.fps or ASSUMED_FPS)), features)
    return next(iter(rule.cuts(Member(episode, "", len(values[ACTION])), values)), None)


def idle_spans(episode: Episode, values: Mapping[str, NDArray[Any]]) -> list[Span]:
    """The still start and end, and the pauses between."""
    if len(actions := values.get(ACTION, np.empty(0))) < 2:
        return []
    fps = episode.fps or ASSUMED_FPS
    still = still_steps(commanded_positions(episode.signals[ACTION], actions), fps)
    still = np.append(still, still[-1])
    if moving := motion_span(episode, values, 0):
        still[: moving[0]] = still[moving[1] :] = True
    edges = np.flatnonzero(np.diff(still, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(start, stop) for start, stop in edges if stop - start >= _SHORTEST_PAUSE_SECONDS * fps]


def finding_span(
    episode: Episode, positions: Sequence[Sequence[int]], finding: Mapping[str, Any], path: str
) -> Span | None:
    """Of a row of `findings`, whose absolute path is `path`. `positions` are each camera's.

    It is None for a finding about the whole episode.
    """
    frames, rows = (
        None if finding[first] is None else (finding[first], finding[last])
        for first, last in (("first_frame", "last_frame"), ("first_row", "last_row"))
    )
    # The checks of pictures count frames in the episode, and other rules count them in the file.
    picture_rules = {rule.rule for check in picture_checks().values() for rule in check.rules}
    is_of_pictures = finding["rule"] in picture_rules
    camera = named_camera(episode.cameras, path, finding["camera"])
    of_signals = any(signal.path == path for signal in episode.signals.values())
    if episode.topics or (of_signals and not is_of_pictures):  # a bag's findings count steps
        steps = rows or frames
    elif rows and path in episode.paths:
        steps = rows
    else:
        if rows:  # of a camera's own clock, which has one for each frame
            beside = (t for t in episode.cameras if Path(path).stem.startswith(Path(t.path).stem))
            camera, frames = next(beside, None), rows
        if not camera or not frames:
            return None
        shown = positions[episode.cameras.index(camera)]
        first, last = (frame + camera.first * is_of_pictures for frame in frames)
        if not shown or last < shown[0] or first > shown[-1]:
            return None
        start, end = np.searchsorted(shown, [first, last + 1]).tolist()
        steps = start, max(start, end - 1)
    length = episode.num_steps or max(map(len, positions), default=0)
    return (steps[0], min(steps[1] + 1, length)) if steps and steps[0] < length else None


def step_of(
    episode: Episode,
    positions: Sequence[Sequence[int]],
    path: str,
    position: int,
    topic: str | None = None,
) -> int | None:
    """The first step that shows this frame, or has this row or message, of a raw file."""
    steps = range(episode.num_steps or 0)
    shown = list(zip(episode.cameras, positions, strict=True))
    shown += [(one, [one.position(step) for step in steps]) for one in episode.signals.values()]
    if topic:
        runs = (run for stream, own in shown for run in messages_of(stream, own))
        fitting = (run for run in runs if (run.path, run.topic) == (path, topic))
        found = (
            run.offset + run.numbers.index(position) for run in fitting if position in run.numbers
        )
        return next(found, None)
    for stream, own in shown:
        for step, (file, frame_or_row) in enumerate(places_of(stream, own)):
            # A picture that is a file of its own is known by that alone.
            if file == path and (frame_or_row == position or file != stream.path):
                return step
    return None
