"""Puts all tracks on one clock: their stamps where they share one, and else what the user says.

A stamp tells when a message was measured. Its log time adds the delay of its transport, which is
longer for a picture than for joints. A track's *offset* is its log time less its stamp.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.sources.bags.tracks import SECOND, Times, Track
from robo_assets.table.mapping import ITS_TABLE

Clock = Literal["header", "log"]

_LONGEST_DELAY_NS = SECOND // 4  # offsets that differ by more are rather those of two clocks
_MOST_AHEAD_NS = 15_000_000  # no message is logged before it is stamped, but for clocks' noise
_LASTING_NS = 400_000_000  # after a stall, the late messages are all logged sooner than this
_BIN_NS = 50_000_000
_SWAPPED = 1.5  # periods by which a stamp goes back where two messages change places
_YEAR_NS = 365 * 86_400 * SECOND


def set_times(tracks: Sequence[Track], given: Clock | None, path: str) -> list[str]:
    """Returns sentences on what it has done. Raises BadInput where the user must choose."""
    stamped = [one for one in tracks if one.is_stamped and not one.holds and given != "log"]
    if given == "header" and not stamped:
        cause = '`clock` is "header", but none of the mapped topics has stamps that advance.'
        raise BadInput("bag_clock", path, cause, 'Leave `clock` out, or set it to "log".')
    said = [sentence for track in stamped for sentence in _without_unset_stamps(track)]
    others = [track for track in tracks if track not in stamped]
    unstamped = [track for track in others if not track.holds]
    if stamped and not given and (doubt := _disagreement(stamped, unstamped)):
        raise _question(path, doubt, [*stamped, *unstamped])
    for track in stamped:
        track.times, track.by_stamps = track.stamps, True
        back = -np.diff(track.times).min(initial=0)
        if back > max(_SWAPPED * track.period_ns, _MOST_AHEAD_NS):
            doubt = f"The stamps of {track.name} jump back by {_duration(back)}."
            raise _question(path, doubt, stamped, offers_header=False)
    for track in others:
        track.times = _as_stamps(track.log_times, stamped)
        if stamped and track.is_stamped and _are_near(track.stamps, track.times):
            track.times, track.by_stamps = track.stamps, True
    for track in tracks:
        track.keep(np.argsort(track.times, kind="stable"))
    if not stamped:
        return ["Topics are aligned by their log times, which include each one's delay."]
    if names := ", ".join(dict.fromkeys(track.topic for track in unstamped)):
        return [*said, f"Topics are aligned by their stamps, but {names} by the log time."]
    return [*said, "Topics are aligned by their stamps."]


def offset_ns(track: Track) -> float | None:
    return float(np.median(track.log_times - track.stamps)) if track.is_stamped else None


def _without_unset_stamps(track: Track) -> list[str]:
    """A simulator's clock starts at 0. On any other, 0 means that the stamp was not set."""
    stamps = track.stamps
    if stamps.all() or np.median(stamps) < _YEAR_NS:
        return []
    track.numbers = track.numbers[stamps > 0]
    return [f"The messages of {track.topic} that have no stamp are not used."]


def _disagreement(stamped: Sequence[Track], unstamped: Sequence[Track]) -> str | None:
    quickest = _quickest(stamped)
    for track in stamped:
        logged = track.log_times
        apart = np.abs(track.stamps - _by_clock_of(quickest, logged)) > _LONGEST_DELAY_NS
        # Beyond its own messages, nothing tells how the other's clock ran.
        is_shared = (logged >= quickest.log_times.min()) & (logged <= quickest.log_times.max())
        if track is not quickest and (apart.all() or _lasts(apart & is_shared, logged)):
            return "Its topics' stamps are not of one clock, or not throughout."
    is_ahead = (
        _lasts(one.stamps - one.log_times > _MOST_AHEAD_NS, one.log_times) for one in stamped
    )
    if any(is_ahead) and any((offset_ns(track) or 0) >= 0 for track in stamped):
        return "Some messages are stamped later than they were logged, and others are not."
    if unstamped and not _is_recorders(stamped):
        return f"Its stamps are not of the recorder's clock, and {unstamped[0].topic} has none."
    return None


def _lasts(is_so: NDArray[np.bool_], logged: Times) -> bool:
    """Whether it is so for all messages, or for all of some while."""
    starts, stops = np.flatnonzero(np.diff(is_so, prepend=False, append=False)).reshape(-1, 2).T
    return bool(is_so.all() or (logged[stops - 1] - logged[starts] >= _LASTING_NS).any())


def _is_recorders(stamped: Sequence[Track]) -> bool:
    """Whether the stamps are of the clock that gives the log times."""
    quickest = _quickest(stamped)
    early, late = np.quantile(quickest.log_times - quickest.stamps, [0.1, 0.9])
    return bool(early >= -_MOST_AHEAD_NS and late <= _LONGEST_DELAY_NS)


def _quickest(stamped: Sequence[Track]) -> Track:
    return min(stamped, key=lambda track: offset_ns(track) or 0)


def _as_stamps(log_times: Times, stamped: Sequence[Track]) -> Times:
    if not stamped or _is_recorders(stamped):
        return log_times
    return _by_clock_of(_quickest(stamped), log_times)


def _by_clock_of(track: Track, log_times: Times) -> Times:
    """The stamps that its own messages would have, if they were logged at these times."""
    logged, offsets = track.log_times, track.log_times - track.stamps
    # Of the messages that arrive together, the last one has waited the least.
    order = np.lexsort((offsets, logged // _BIN_NS))
    least = order[np.unique((logged // _BIN_NS)[order], return_index=True)[1]]
    logged, offsets = logged[least], offsets[least]
    # Differences come first, as nanoseconds since 1970 do not fit a float.
    drift = np.interp(log_times - logged[0], logged - logged[0], offsets - offsets[0])
    return np.asarray(log_times - offsets[0] - np.rint(drift).astype(np.int64))


def _are_near(times: Times, others: Times) -> bool:
    return bool(np.abs(times - others).max() <= _LONGEST_DELAY_NS)


def _question(
    path: str, doubt: str, tracks: Sequence[Track], *, offers_header: bool = True
) -> BadInput:
    def described(track: Track) -> str:
        if (offset := offset_ns(track)) is None:
            return f"{track.name} has no stamps that advance"
        side = "after" if offset >= 0 else "before"
        return f"{track.name} is logged {_duration(abs(offset))} {side} its stamps"

    cause = f"{doubt} {'; '.join(map(described, tracks))}."
    remedy = f'To align them by their arrival at the recorder, add {ITS_TABLE}.clock = "log"'
    if offers_header:
        remedy = f'If the stamps are right as they are, set `clock` to "header". {remedy}'
    return BadInput("bag_clock", path, cause, remedy)


def _duration(ns: float) -> str:
    for unit, size in (("years", _YEAR_NS), ("hours", 3600 * SECOND), ("s", SECOND)):
        if ns >= size:
            return f"{ns / size:,.1f} {unit}"
    return f"{ns / 1e6:.0f} ms"
