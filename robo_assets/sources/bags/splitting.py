"""Splits a bag's steps into episodes: at its markers or gaps, and at each dropout."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.names import counted
from robo_assets.sources.bags.alignment import Alignment
from robo_assets.sources.bags.markers import Take
from robo_assets.sources.bags.tracks import SECOND, Times

_MOST_DROPOUTS = 10  # a take with more is rather of a topic that is not published steadily
_SHORTEST_PART_NS = SECOND // 2  # of a take that dropouts have split
_NOTED_LOSS_NS = SECOND  # topics start and stop a little apart in any bag
_IF_NO_FAULT = (
    "If that topic is published only on change, list it in `hold`. If older messages will do, "
    "raise `max_age_s`."
)


class Part(NamedTuple):
    """An episode: a take, or what lies between its dropouts."""

    take: int
    steps: Times  # empty for a take that cannot be used
    findings: list[Finding]
    is_split: bool = False


def parts_of(alignment: Alignment, takes: Sequence[Take], gap_ns: float | None) -> list[Part]:
    runs = list(alignment.runs())
    steady = [track.times for track in alignment.tracks if not track.holds]
    first, last = min(times[0] for times in steady), max(times[-1] for times in steady)
    if gap_ns and runs:
        takes = _between_gaps(runs, gap_ns)
    parts: list[Part] = []
    for number, take in enumerate(takes):
        start = first if take.start is None else max(take.start, first)
        stop = last + 1 if take.stop is None else min(take.stop, last + 1)
        within = [run[slice(*np.searchsorted(run, [start, stop]))] for run in runs]
        own = [run for run in within if len(run)]
        parts += _parts_of_take(alignment, number, own, start, max(start, stop - 1))
    return parts


def _between_gaps(runs: Sequence[Times], gap_ns: float) -> list[Take]:
    gaps = [
        (run[-1] + 1, later[0]) for run, later in pairwise(runs) if later[0] - run[-1] >= gap_ns
    ]
    edges = [runs[0][0], *(edge for gap in gaps for edge in gap), runs[-1][-1] + 1]
    return list(map(Take, edges[::2], edges[1::2]))


def _parts_of_take(
    alignment: Alignment, take: int, runs: Sequence[Times], start: int, stop: int
) -> Iterator[Part]:
    def silence(since: int, until: int) -> str:
        silent = alignment.silent(since, until).items()
        named = [f"{name} is silent for {ns / SECOND:.3g} s" for name, ns in silent]
        return " and ".join(named) or "the topics are not published at the same time"

    shortest = _SHORTEST_PART_NS if len(runs) > 1 else 1
    kept = [run for run in runs if run[-1] - run[0] >= shortest]
    if not kept or len(runs) > _MOST_DROPOUTS + 1:
        fault = f"It has {len(runs) - 1:,} dropouts" if len(runs) > 1 else "It has no two steps"
        cause = f"{fault}, as {silence(start, stop)}."
        refusal = error("bag_dropout", alignment.path, cause, _IF_NO_FAULT)
        yield Part(take, np.empty(0, np.int64), [refusal])
        return
    edges = [start, *(edge for run in kept for edge in (run[0], run[-1])), stop]
    for place, run in enumerate(kept):
        (before, _), (_, after) = edges[2 * place : 2 * place + 2], edges[2 * place + 2 :][:2]
        losses = []
        if not place and (run[0] - before > _NOTED_LOSS_NS or run is not runs[0]):
            lost = f"{(run[0] - before) / SECOND:.3g} s"
            losses.append((0, f"The first {lost} are in no episode, as {silence(before, run[0])}."))
        if place + 1 < len(kept):
            cause = f"A dropout ends it {(run[-1] - start) / SECOND:.3g} s into the recording"
            rest = f"What follows is another episode, of {counted(len(kept[place + 1]), 'step')}."
            losses.append((len(run) - 1, f"{cause}: {silence(run[-1], after)}. {rest}"))
        elif after - run[-1] > _NOTED_LOSS_NS or run is not runs[-1]:
            lost = f"{(after - run[-1]) / SECOND:.3g} s"
            cause = f"The last {lost} are in no episode, as {silence(run[-1], after)}."
            losses.append((len(run) - 1, cause))
        findings = [
            warning("bag_dropout", alignment.path, cause, _IF_NO_FAULT).at_row(step)
            for step, cause in losses
        ]
        yield Part(take, run, findings, is_split=len(kept) > 1)
