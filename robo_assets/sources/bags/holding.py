"""Tells the topics that are published only on change. Their silence is no dropout.

Only the mapping or a latch says so. Where a topic merely looks like one, the user is asked.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from robo_assets.core.findings import Finding, warning
from robo_assets.core.toml_values import as_toml
from robo_assets.sources.bags.references import field_of
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.bags.tracks import SLOW_PERIOD_NS, Times, Track, is_steady
from robo_assets.table.mapping import ITS_TABLE

_FEWEST_TO_SHOW_A_RATE = 5
_MOST_SENDINGS = 3


def holds(
    track: Track, values: Sequence[Any], mapping: BagMapping, *, is_measured: bool
) -> bool | None:
    """None if it may as well be a topic that died.

    `values` are those of its messages, if each has just one. A latch says nothing of joints that
    are measured: ros2_control latches them, and sends them by a timer.
    """
    if mapping.hold is not None:
        return any(field_of(text, track.topic) is not None for text in mapping.hold)
    if not _may_hold(track, values, is_measured=is_measured):
        return False
    return True if track.log.connection.is_latched and not is_measured else None


def ask_whether_held(
    silent: Sequence[Track], tracks: Sequence[Track], path: str
) -> tuple[dict[str, str], list[Finding]]:
    """What an episode lacks, if the last values of these doubtful tracks would fill its steps.

    A set asks for that. The finding tells those who look at the episode without one.
    """
    if not silent:
        return {}, []
    topics = list(dict.fromkeys(track.topic for track in silent))
    names = " and ".join(topics)
    cause = f"Some steps take an old message of {names}, and the bag does not say that it holds."
    remedy = (
        f"If its publisher died, or sends by a timer, write `{hold_line(tracks)}`, and the episode "
        "ends where its messages do. If it is published only on change, its last value holds."
        f"{' Keep just such topics in the list.' * (len(topics) > 1)} "
        f"Add this line {ITS_TABLE}.{hold_line(tracks, silent)}"
    )
    finding = warning("bag_dropout", path, cause, remedy)
    return {f"later value of {names}": f"{cause} {remedy}"}, [finding]


def hold_line(tracks: Sequence[Track], further: Sequence[Track] = ()) -> str:
    """For those of `tracks` that are known to hold, as it replaces them, and for `further`."""
    known = [track for track in tracks if track.is_known_to_hold]
    return f"hold = {as_toml(list(dict.fromkeys(one.topic for one in (*known, *further))))}"


def _may_hold(track: Track, values: Sequence[Any], *, is_measured: bool) -> bool:
    times, is_latched = track.log_times, track.log.connection.is_latched
    if len(times) < 2:
        return not is_measured
    if _is_slow(times) and is_steady(times):
        is_few = len(times) < _FEWEST_TO_SHOW_A_RATE
        return not is_measured and (is_few or is_latched or _is_switch(values))
    if values and not is_measured:
        is_new = np.array([True, *(one != other for one, other in pairwise(values))])
        if len(times) <= _MOST_SENDINGS * is_new.sum():  # each change may be sent a few times
            times = times[is_new]
    if len(times) < 2:
        return True
    is_few = len(times) < _FEWEST_TO_SHOW_A_RATE
    return _is_slow(times) and (is_few or is_latched or not is_steady(times))


def _is_slow(times: Times) -> bool:
    return bool(np.median(np.diff(np.sort(times))) >= SLOW_PERIOD_NS)


def _is_switch(values: Sequence[Any]) -> bool:
    return len(set(values)) == 2 and all(one != other for one, other in pairwise(values))
