"""Splits a bag's steps into episodes: at its markers or gaps, and at each dropout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from robo_assets.core.findings import Finding, error, warning
from robo_assets.sources.bags.alignment import Alignment
from robo_assets.sources.bags.holding import hold_line
from robo_assets.sources.bags.markers import Take
from robo_assets.sources.bags.tracks import SECOND, Times, Track

_MOST_DROPOUTS = 10  # a take with more is rather of a topic that is not published steadily
_SHORTEST_PART_NS = SECOND // 2  # of a take that dropouts have split
_NOTED_STEPS = 2.5
_NOTED_LOSS_NS = SECOND // 2  # topics start and stop a little apart in any bag


class Part(NamedTuple):
    """An episode: a take, or what lies between its dropouts."""

    take: int
    steps: Times  # empty for a take that cannot be used
    findings: list[Finding]
    is_split: bool = False


def takes_between_gaps(actions: Sequence[Track], gap_ns: float) -> list[Take]:
    """By the tracks of the action. Another's silence is a dropout, and must be told of."""
    times = np.unique(np.concatenate([track.times for track in actions]))
    gaps = np.flatnonzero(np.diff(times) >= gap_ns)
    period = int(max(track.period_ns for track in actions))
    stops = (times[gaps] + min(period, int(gap_ns))).tolist()
    return list(map(Take, [None, *times[gaps + 1].tolist()], [*stops, None]))


def parts_of(alignment: Alignment, takes: Sequence[Take], *, are_marked: bool) -> list[Part]:
    runs, parts = list(alignment.runs()), list[Part]()
    steady = [track.times for track in alignment.tracks if not track.holds]
    firsts, lasts = [times[0] for times in steady], [times[-1] for times in steady]
    for number, take in enumerate(takes):
        start = min(firsts) if take.start is None else max(take.start, min(firsts))
        stop = max(start, max(lasts) if take.stop is None else min(take.stop - 1, max(lasts)))
        within = [run[slice(*np.searchsorted(run, [start, stop + 1]))] for run in runs]
        # Where all topics were running at a marker, any loss beside it is a dropout.
        step = _NOTED_STEPS * SECOND / alignment.fps
        noted = (
            step if are_marked and start >= max(firsts) else _NOTED_LOSS_NS,
            step if are_marked and stop <= min(lasts) else _NOTED_LOSS_NS,
        )
        own = _Splitter(alignment, number, start, stop, noted).parts([r for r in within if len(r)])
        parts += (part._replace(findings=[*take.findings, *part.findings]) for part in own)
    return parts


@dataclass(frozen=True)
class _Splitter:
    alignment: Alignment
    take: int
    start: int
    stop: int
    noted_ns: tuple[float, float]  # a longer loss at its start, and at its end, gets a warning

    def parts(self, runs: Sequence[Times]) -> Iterator[Part]:
        shortest = _SHORTEST_PART_NS if len(runs) > 1 else 1
        kept = [run for run in runs if run[-1] - run[0] >= shortest]
        if not kept or len(runs) > _MOST_DROPOUTS + 1:
            fault = f"It has {len(runs) - 1:,} dropouts" if len(runs) > 1 else "It has no two steps"
            refusal = self._finding(error, f"{fault}, as", self.start, self.stop)
            yield Part(self.take, np.empty(0, np.int64), [refusal])
            return
        for run, following in zip_longest(kept, kept[1:]):
            findings, last = [], len(run) - 1
            if run is kept[0] and (run[0] - self.start > self.noted_ns[0] or run is not runs[0]):
                loss = f"The first {_seconds(run[0] - self.start)} are in no episode, as"
                findings.append(self._finding(warning, loss, self.start, run[0]).at_row(0))
            if following is not None:
                after = _seconds(run[-1] - self.start)
                loss = f"A dropout ends it after {after}, and the rest is another episode:"
                findings.append(self._finding(warning, loss, run[-1], following[0]).at_row(last))
            elif self.stop - run[-1] > self.noted_ns[1] or run is not runs[-1]:
                loss = f"The last {_seconds(self.stop - run[-1])} are in no episode, as"
                findings.append(self._finding(warning, loss, run[-1], self.stop).at_row(last))
            yield Part(self.take, run, findings, is_split=len(kept) > 1)

    def _finding(
        self, report: Callable[..., Finding], opening: str, since: int, until: int
    ) -> Finding:
        silent = self.alignment.silent(since, until)
        named = [f"{track.name} {_fault(track)} for {_seconds(ns)}" for track, ns in silent.items()]
        cause = (
            f"{opening} {' and '.join(named) or 'its topics are not published at the same time'}."
        )
        remedy = "If older messages will do, raise `max_age_s`."
        if new := [one for one in silent if not (one.holds or one.log.image)]:
            line = hold_line(self.alignment.tracks, new)
            remedy += f" If that is published only on change, write `{line}`."
        elif any(track.log.keyframes for track in silent):
            remedy = "Record with more keyframes, so that less is lost."
        elif all(track.holds for track in silent) and silent:
            remedy = "Its value is not known before its first message. Publish it from the start."
        return report("bag_dropout", self.alignment.path, cause, remedy)


def _fault(track: Track) -> str:
    return "has no frame that follows a keyframe" if track.log.keyframes else "is silent"


def _seconds(ns: float) -> str:
    return f"{ns / SECOND:.3g} s"
