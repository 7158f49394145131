"""Finds copies by their signatures. The catalog's `near_duplicates` does the same in SQL."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from robo_assets.core.manifest import SIGNATURE, EpisodeRow

# Less than most of an episode can be a scripted start, or a replayed piece of a source demo.
_MIN_SHARE = 0.8
_MIN_HASHES = 2


class Copy(NamedTuple):
    episode_id: str
    original_id: str  # has at least as much motion
    share: float  # of the copy's hashes, those that the original has too


def find_copies(
    rows: Sequence[EpisodeRow], trajectory_hashes: Mapping[str, str | None]
) -> Iterator[Copy]:
    """Each copy once. An original that is itself a copy comes before its own copies.

    An episode is compared only with the first holder of each of its hashes, so the time is linear
    even where thousands share a hash.
    """
    signatures = {row.episode_id: str(row.facts.get(SIGNATURE, "")) for row in rows}
    ranked = sorted(
        rows,
        key=lambda row: (-len(signatures[row.episode_id]), -(row.num_frames or 0), row.episode_id),
    )
    first_alike: dict[str, str] = {}
    first_holder: dict[str, int] = {}
    for rank, row in enumerate(ranked):
        name = row.episode_id
        if (alike := first_alike.setdefault(trajectory_hashes[name] or name, name)) != name:
            yield Copy(name, alike, 1.0)
            continue
        hashes = set(signatures[name].split())
        holders = sorted({first_holder.setdefault(value, rank) for value in hashes} - {rank})
        shared = {
            other: len(hashes.intersection(signatures[other].split()))
            for other in (ranked[holder].episode_id for holder in holders)
        }
        if shared:
            original = max(shared, key=shared.__getitem__)
            share = shared[original] / len(hashes)
            if shared[original] >= _MIN_HASHES and share >= _MIN_SHARE:
                yield Copy(name, original, share)
