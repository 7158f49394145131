"""Groups a padded set's episodes by their shape, so that checks compare only like with like."""

from collections.abc import Sequence

from robo_assets.episode.record import Episode
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import grouped

Shape = tuple[int, ...]  # how many real joints the state has, if there is one, and the action


def shape_of(episode: Episode) -> Shape:
    return tuple(signal.real_dim or 0 for signal in episode.vectors.values())


def alike(candidates: Sequence[Candidate]) -> list[Sequence[Candidate]]:
    """Without padding all must be alike, and so they are one group."""
    if not candidates[0].pad_to:
        return [candidates]
    return list(grouped(candidates, lambda one: shape_of(one.episode)).values())
