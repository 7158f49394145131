"""Which of an episode's steps a set takes.

Every way of choosing is the same operation, `Member.taking` with a list of steps. Each stream then
gives its own position at those steps, so nothing else needs to know why a step was left out.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from robo_assets.episode.record import Episode
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.idle import Cut
from robo_assets.sets.index import Member, Split
from robo_assets.sets.rate import is_thinned
from robo_assets.sets.rows import joins_steps


def member_at_rate(candidate: Candidate, episode: Episode, fps: float, split: Split) -> Member:
    """Takes the steps that the edit keeps and every camera shows, at the set's rate.

    `episode` is the candidate's, with only the set's streams.
    """
    steps = _at_rate(candidate.kept_steps, episode.fps or fps, fps)
    member = Member(episode, candidate.dataset, 0, split).taking(steps)
    if not joins_steps(episode.signals):
        return member
    # Only a user's own cut leaves rewards behind. Those of all other steps join a row.
    kept = range(candidate.recorded_steps)[candidate.keep]
    is_cut_short = kept.stop < candidate.recorded_steps
    stop = kept.stop if is_cut_short else kept.stop + episode.final_rows
    return replace(member, span=(kept.start, stop), truncated=is_cut_short)


def without_idle_steps(member: Member, cut: Cut) -> Member:
    """It is a second choice, as only the signals' values tell where an episode is idle."""
    return member.taking(member.source_steps[slice(*cut)]) if cut else member


def _at_rate(steps: range, recorded_fps: float, fps: float) -> Sequence[int]:
    """The step that is nearest to each tick of the lower rate."""
    if not is_thinned(recorded_fps, fps):
        return steps
    nearest = (math.floor(tick * (recorded_fps / fps) + 0.5) for tick in range(len(steps)))
    return [steps[offset] for offset in nearest if offset < len(steps)]
