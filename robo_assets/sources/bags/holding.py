"""Tells the topics that are published only on change. Their silence is no dropout."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from robo_assets.sources.bags.references import field_of
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.bags.tracks import SECOND, Track

_SHORTEST_USUAL_PAUSE_NS = SECOND // 4
_FEWEST_TO_SHOW_A_RATE = 5
_MOST_SENDINGS = 3
_STEADY = 0.2  # how far a timer's intervals may be from their median
_FEWEST_STEADY = 0.7


def holds(track: Track, values: Sequence[Any], mapping: BagMapping, *, is_measured: bool) -> bool:
    """`values` are those of its messages, if each has just one.

    Joints that are measured come by a timer, so it takes more to believe it of them.
    """
    if mapping.hold is not None:
        return any(field_of(text, track.topic) is not None for text in mapping.hold)
    times = track.log_times
    if values and not is_measured:
        is_new = np.array([True, *(one != other for one, other in pairwise(values))])
        if len(times) <= _MOST_SENDINGS * is_new.sum():  # each change may be sent a few times
            times = times[is_new]
    intervals = np.diff(np.sort(times))
    if not len(intervals):
        return not is_measured
    usual = np.median(intervals)
    if usual < _SHORTEST_USUAL_PAUSE_NS:  # ros2_control latches its joint states too
        return False
    is_steady = np.mean(np.abs(intervals / usual - 1) <= _STEADY) >= _FEWEST_STEADY
    if not is_steady or is_measured:
        return not is_steady
    is_switch = len(set(values)) == 2 and all(one != other for one, other in pairwise(values))
    return is_switch or track.log.connection.is_latched or len(times) < _FEWEST_TO_SHOW_A_RATE
