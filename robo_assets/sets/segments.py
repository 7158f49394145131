"""A recording's *segments*: the ranges of it that each become an episode of a set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted, some
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Member


class Segment(NamedTuple):
    steps: range  # of the recording; a camera that ends early may not show them all
    task: str | None = None  # in place of the episode's


def segments_of(candidate: Candidate, *, by_subtasks: bool) -> list[Segment]:
    """Those of which every camera shows a step. An episode without subtasks stays as it is."""
    recorded = range(candidate.recorded_steps)
    segments = [Segment(recorded[kept]) for kept in candidate.ranges]
    if by_subtasks and (subtasks := candidate.all_subtasks):
        segments = [
            Segment(range(max(kept.start, one.first_step), min(kept.stop, one.end_step)), one.text)
            for kept, _ in segments
            for one in subtasks
        ]
    shown = candidate.episode.num_steps or 0
    return [segment for segment in segments if segment.steps and segment.steps.start < shown]


def numbered(members: Sequence[Member]) -> list[Member]:
    """Each with its place among those of its recording."""
    seen: Counter[str] = Counter()
    result = []
    for member in members:
        result.append(replace(member, segment=seen[member.episode.id]))
        seen[member.episode.id] += 1
    return result


def segment_findings(
    folder: Path, candidates: Sequence[Candidate], *, by_subtasks: bool
) -> Iterator[Finding]:
    """Of what an edit asks for and the set cannot give."""
    unseen = [
        one.row.episode_id
        for one in candidates
        if len(segments_of(one, by_subtasks=False)) < len(one.ranges)
    ]
    if unseen:
        cause = f"A kept range of {some(unseen)} is left out, as a camera ends before it."
        remedy = "Keep an earlier range, or leave the camera that ends early out."
        yield warning("range_left_out", folder, cause, remedy)
    unmarked = [one.row.episode_id for one in candidates if not one.all_subtasks]
    if by_subtasks and unmarked:
        cause = (
            f"`split_subtasks` leaves {counted(len(unmarked), 'episode')} whole, in which none is "
            f"marked or recorded: {some(unmarked)}."
        )
        remedy = "Mark them with `robo-assets edit EPISODE --subtask`, or narrow `where`."
        yield warning("subtasks_unmarked", folder, cause, remedy)
