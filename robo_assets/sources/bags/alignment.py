"""Makes a bag's steps, and gives each the latest message of every track, up to an age."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import MAX_STEPS
from robo_assets.sources.bags.tracks import SECOND, Times, Track

_PERIODS_OF_AGE = 2.5  # so one message may be lost
_LEAST_AGE_LIMIT_NS = 50_000_000  # a fast topic's messages often come in bursts
_SAME_RATE = 0.03
_SAME_TIME_NS = 1000  # stamps are often rounded to microseconds
_LATE = 0.25  # of a period, how much earlier than two periods an interval shows a lost message
_OVER_A_STEP = 1.2
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Alignment:
    tracks: Sequence[Track]
    lead: Track  # whose messages the steps follow
    fps: float
    max_age_ns: float | None
    path: str

    @cached_property
    def lead_stride(self) -> int:
        """How many of the lead's messages make a step. 0 if its rate does not fit the steps'."""
        messages = SECOND / self.fps / self.lead.period_ns if self.lead.period_ns else 0
        whole = round(messages)
        return whole if whole and abs(messages / whole - 1) <= _SAME_RATE else 0

    def age_limit_ns(self, track: Track) -> float:
        return self.max_age_ns or max(_PERIODS_OF_AGE * track.period_ns, _LEAST_AGE_LIMIT_NS)

    def sure_age_ns(self, track: Track) -> float:
        """Up to which a message serves whether or not its topic is published only on change."""
        if track.is_sporadic:
            return self.max_age_ns or _LEAST_AGE_LIMIT_NS
        return self.age_limit_ns(track)

    def longest_silence_ns(self, track: Track) -> float:
        """A longer one is a dropout. A limit that the user gave is used to the full."""
        return self.age_limit_ns(track) + (track.period_ns if self.max_age_ns else 0)

    def latest(self, track: Track, steps: Times) -> NDArray[np.int64]:
        """For each step, the place in the track of its last message by then. -1 if it has none."""
        return np.searchsorted(track.times, steps + _SAME_TIME_NS, "right") - 1

    def runs(self) -> Iterator[Times]:
        """The steps' times, in runs within which every track has a message for each step."""
        for steps in self._lead_runs():
            is_whole = np.logical_and.reduce([self._has_message(t, steps) for t in self.tracks])
            edges = np.flatnonzero(np.diff(is_whole, prepend=False, append=False))
            yield from (steps[start:stop] for start, stop in edges.reshape(-1, 2))

    def silent(self, start: int, stop: int) -> dict[Track, int]:
        """The tracks that lack messages between these times, each with its longest silence."""
        silences = {}
        for track in self.tracks:
            first, last = np.searchsorted(track.times, [start, stop], "right")
            if track.holds:
                longest = 0 if first else min(track.times[0], stop) - start
            else:
                before = track.times[first - 1] if first else start
                after = track.times[last] if last < len(track.times) else stop
                times = np.array([before, *track.times[first:last], after])
                # A silence that only begins with the last step took none.
                costs_steps = np.diff(times.clip(start, stop)) > _OVER_A_STEP * SECOND / self.fps
                longest = np.diff(times)[costs_steps].max(initial=0)
            has_ended = last == len(track.times)
            limit = self.sure_age_ns(track) if has_ended else self.age_limit_ns(track)
            if longest > (0 if track.holds else limit):
                silences[track] = int(longest)
        return silences

    def _lead_runs(self) -> Iterator[Times]:
        times, period = np.unique(self.lead.times), self.lead.period_ns
        dropouts = np.flatnonzero(np.diff(times) > self.longest_silence_ns(self.lead))
        for run in np.split(times, dropouts + 1):
            count = int((run[-1] - run[0] + _SAME_TIME_NS) * self.fps / SECOND) + 1
            if count > MAX_STEPS:
                cause = f"It runs for {count:,} steps, and the limit is {MAX_STEPS:,}."
                raise BadInput("bag_too_long", self.path, cause, "Lower `fps`, or split the bag.")
            if self.lead_stride:
                yield _with_lost_ticks(run, period)[:: self.lead_stride]
            else:
                yield run[0] + np.rint(np.arange(count) * (SECOND / self.fps)).astype(np.int64)

    def _has_message(self, track: Track, steps: Times) -> NDArray[np.bool_]:
        latest = self.latest(track, steps)
        if track.holds:
            return latest >= 0
        limit, period = self.age_limit_ns(track), track.period_ns
        following = track.times[np.minimum(latest + 1, len(track.times) - 1)]
        silence = np.where(latest + 1 < len(track.times), following - track.times[latest], _NEVER)
        # Within a dropout, a message serves only until the next one was due.
        due = min(limit, 0.99 * max(period, SECOND / self.fps / 2))
        ages = steps - track.times[latest]
        is_in_dropout = silence > self.longest_silence_ns(track)
        limits = np.where(is_in_dropout, due, limit)
        if track.is_sporadic:
            limits[silence == _NEVER] = self.sure_age_ns(track)
        return np.asarray((latest >= 0) & (ages <= limits))


def _with_lost_ticks(times: Times, period: float) -> Times:
    """A lost message still has its step, or time would run unevenly."""
    intervals = np.diff(times)
    beats = intervals / period
    # A late message with an early one beside it is jitter: nothing was lost.
    early = np.pad(np.clip(1 - beats, 0, None), 1)
    ticks = np.maximum(1, (beats - np.maximum(early[:-2], early[2:]) + 2 * _LATE).astype(np.int64))
    ticks[beats < 2 - _LATE] = 1
    within = np.arange(ticks.sum()) - np.repeat(np.cumsum(ticks) - ticks, ticks)
    steps = np.repeat(times[:-1], ticks) + within * np.repeat(intervals // ticks, ticks)
    return np.append(steps, times[-1])
