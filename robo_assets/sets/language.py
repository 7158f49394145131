"""Keeps lerobot's two language columns true where a set cuts, thins, rewords or renames cameras."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.episode.record import TIMESTAMP
from robo_assets.formats.lerobot.keys import EVENTS, NO_LANGUAGE, PERSISTENT, REPHRASING_STYLE
from robo_assets.sets.index import LanguageContext, Member

Entry = dict[str, Any]


def language_at_steps(
    member: Member, recorded: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """Those of the two that `recorded` has, each with a JSON text for each of the member's rows."""
    if not (context := member.language):
        return {}
    steps, columns = np.asarray(member.source_steps), {}
    if PERSISTENT in recorded:
        # lerobot compares these in float32.
        stamps = recorded[TIMESTAMP].ravel()[steps].astype(np.float32)
        ends_early = steps[-1] + 1 < (member.episode.num_steps or 0)
        texts = recorded[PERSISTENT][steps, 0]
        outdated = [REPHRASING_STYLE] * bool(member.episode.signals[PERSISTENT].wording)
        moved = {}
        for text in set(texts):
            entries = [one for one in _with_cameras(text, context) if one["style"] not in outdated]
            moved[text] = json.dumps(_retimed(entries, stamps, context.fps, ends_early))
        columns[PERSISTENT] = [moved[text] for text in texts]
    if EVENTS in recorded:
        start, stop = member.span or (steps[0], steps[-1] + 1)
        events: list[list[Entry]] = [[] for _ in steps]
        for step, text in enumerate(recorded[EVENTS][start:stop, 0], start):
            if text != NO_LANGUAGE:  # no row tells of an event before it has happened
                row = min(int(np.searchsorted(steps, step)), len(steps) - 1)
                events[row] += _with_cameras(text, context)
        columns[EVENTS] = list(map(json.dumps, events))
    return {name: np.array(texts, object)[:, None] for name, texts in columns.items()}


def _with_cameras(text: str, context: LanguageContext) -> list[Entry]:
    """An entry about a camera goes where that camera goes."""
    keys: dict[str | None, str | None] = dict([(None, None), *context.camera_keys.items()])
    entries = json.loads(text)
    return [
        entry | {"camera": keys[entry["camera"]]} for entry in entries if entry["camera"] in keys
    ]


def _retimed(
    entries: Iterable[Entry], stamps: NDArray[np.float32], fps: float, ends_early: bool
) -> list[Entry]:
    """Each holds from the same picture on as it did. `stamps` are the rows' recorded times."""
    clock = (np.arange(len(stamps)) / fps).astype(np.float32)
    timed = []
    for entry in entries:
        then = np.float32(entry["timestamp"])
        row, now = int(np.searchsorted(stamps, then)), max(then - stamps[0], np.float32(0))
        if row == len(stamps) and ends_early:
            continue
        if np.searchsorted(clock, now) != row:
            now = np.float32(row / fps)
        timed.append((entry, then, (entry["style"], entry["role"], entry["camera"], float(now))))
    # Of those that a cut has brought to one time, only the latest still holds.
    latest = {place: then for _, then, place in sorted(timed, key=lambda one: float(one[1]))}
    return [
        entry | {"timestamp": place[-1]} for entry, then, place in timed if then == latest[place]
    ]
