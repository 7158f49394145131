"""Which of an episode's steps a set takes.

Every way of choosing is the same operation, `Member.taking` with a list of steps. Each stream then
gives its own position at those steps, so nothing else needs to know why a step was left out.
"""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from robo_assets.episode.record import Episode
from robo_assets.episode.wording import with_wording
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.idle import Cuts
from robo_assets.sets.index import Member, Split
from robo_assets.sets.rate import is_thinned
from robo_assets.sets.rows import joins_steps
from robo_assets.sets.segments import segments_of

_BY_EDITS = "Each range that an edit keeps is an episode of its own."
_BY_SUBTASKS = "Each subtask is an episode, and the steps of none are left out."
_AT_PAUSES = "A long pause ends an episode, and is left out but for a margin at each end."


def members_at_rate(
    candidate: Candidate, episode: Episode, fps: float, split: Split, *, by_subtasks: bool
) -> Iterator[Member]:
    """For each segment, the steps that every camera shows, at the set's rate.

    `episode` is the candidate's, with only the set's streams.
    """
    changes = [_BY_EDITS] * (len(candidate.ranges) > 1)
    changes += [_BY_SUBTASKS] * bool(by_subtasks and candidate.all_subtasks)
    episode = replace(episode, changes=[*episode.changes, *changes]) if changes else episode
    for kept, task in segments_of(candidate, by_subtasks=by_subtasks):
        shown = range(kept.start, min(kept.stop, episode.num_steps or 0))
        own = with_wording(episode, task) if task else episode
        member = Member(own, candidate.dataset, 0, split)
        member = member.taking(_at_rate(shown, episode.fps or fps, fps))
        if joins_steps(episode.signals):
            # Only a user's own cut leaves rewards behind. Those of all other steps join a row.
            is_cut_short = kept.stop < candidate.recorded_steps
            stop = kept.stop if is_cut_short else kept.stop + episode.final_rows
            member = replace(member, span=(kept.start, stop), truncated=is_cut_short)
        yield member


def without_idle_steps(member: Member, cuts: Cuts) -> list[Member]:
    """It is a second choice, as only the signals' values tell where an episode is idle."""
    if not cuts:
        return [member]
    if len(cuts) > 1:
        episode = replace(member.episode, changes=[*member.episode.changes, _AT_PAUSES])
        member = replace(member, episode=episode)
    parts = [member.taking(member.source_steps[slice(*cut)]) for cut in cuts]
    if not member.span:
        return parts
    # The rewards of a pause join the row before it, which ends its episode as a cut does.
    starts = [member.span[0], *(part.first_step for part in parts[1:])]
    stops = [*starts[1:], member.span[1]]
    return [
        replace(part, span=span, truncated=member.truncated or part is not parts[-1])
        for part, span in zip(parts, zip(starts, stops, strict=True), strict=True)
    ]


def _at_rate(steps: range, recorded_fps: float, fps: float) -> Sequence[int]:
    """The step that is nearest to each tick of the lower rate."""
    if not is_thinned(recorded_fps, fps):
        return steps
    nearest = (math.floor(tick * (recorded_fps / fps) + 0.5) for tick in range(len(steps)))
    return [steps[offset] for offset in nearest if offset < len(steps)]
