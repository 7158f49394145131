"""Tells the topics that are published only on change. Their silence is no dropout."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from robo_assets.core.toml_values import as_toml
from robo_assets.sources.bags.references import field_of
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.bags.tracks import SECOND, Times, Track
from robo_assets.table.mapping import ITS_TABLE

_SHORTEST_USUAL_PAUSE_NS = SECOND // 4
_FEWEST_TO_SHOW_A_RATE = 5
_MOST_SENDINGS = 3
_STEADY = 0.2  # how far a timer's intervals may be from their median
_FEWEST_STEADY = 0.7


def holds(
    track: Track, values: Sequence[Any], mapping: BagMapping, *, is_measured: bool
) -> bool | None:
    """None if it may as well be a slow topic that died.

    `values` are those of its messages, if each has just one. Joints that are measured come by a
    timer, so it takes more to believe it of them.
    """
    if mapping.hold is not None:
        return any(field_of(text, track.topic) is not None for text in mapping.hold)
    times = track.log_times
    if len(times) < 2:
        return not is_measured
    if _is_slow(times) and _is_steady(times):
        if is_measured:
            return False
        if _is_switch(values) or track.log.connection.is_latched:
            return True
        return None if len(times) < _FEWEST_TO_SHOW_A_RATE else False
    if values and not is_measured:
        is_new = np.array([True, *(one != other for one, other in pairwise(values))])
        if len(times) <= _MOST_SENDINGS * is_new.sum():  # each change may be sent a few times
            times = times[is_new]
    if len(times) < 2:
        return True
    if not _is_slow(times):  # ros2_control latches its joint states too
        return False
    is_few = len(times) < _FEWEST_TO_SHOW_A_RATE
    return not _is_steady(times) or is_few or track.log.connection.is_latched


def ask_whether_held(silent: Sequence[Track], tracks: Sequence[Track]) -> dict[str, str]:
    """What an episode lacks, if the last values of these doubtful tracks would fill its steps."""
    if not silent:
        return {}
    topics = list(dict.fromkeys(track.topic for track in silent))
    held = list(dict.fromkeys(track.topic for track in tracks if track.holds))
    others = [topic for topic in held if topic not in topics]
    names = " and ".join(topics)
    question = (
        f"After a few messages at even times, nothing more comes from {names}. If its publisher "
        f"died, write `hold = {as_toml(others)}`, and the episode ends there. If it is published "
        f"only on change, its last value holds. Add this line {ITS_TABLE}.hold = {as_toml(held)}"
    )
    return {f"later value of {names}": question}


def _is_slow(times: Times) -> bool:
    return bool(np.median(np.diff(np.sort(times))) >= _SHORTEST_USUAL_PAUSE_NS)


def _is_steady(times: Times) -> bool:
    intervals = np.diff(np.sort(times))
    return bool(np.mean(np.abs(intervals / np.median(intervals) - 1) <= _STEADY) >= _FEWEST_STEADY)


def _is_switch(values: Sequence[Any]) -> bool:
    """A sensor's first two readings differ too, so two messages must be words, or on and off."""
    if len(set(values)) != 2 or any(one == other for one, other in pairwise(values)):
        return False
    return len(values) > 2 or all(isinstance(one, str) or one in (-1, 0, 1) for one in values)
