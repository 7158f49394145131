"""Where an episode's clips start."""

from collections.abc import Sequence

from robo_assets.core.digest import digest


def possible_starts(run_lengths: Sequence[int], num_frames: int) -> list[int]:
    """Positions in the episode at which a clip fits without crossing into the next run."""
    starts: list[int] = []
    first = 0
    for length in run_lengths:
        starts += range(first, first + length - num_frames + 1)
        first += length
    return starts


def choose_starts(possible: Sequence[int], count: int, *, seed: int, episode: str) -> list[int]:
    """Up to `count` distinct starts. A larger count keeps those of a smaller one.

    The draws are hashes, so no library's random generator can change them.
    """
    pool = list(possible)
    for i in range(min(count, len(pool))):
        other = i + int(digest(seed, episode, i), 16) % (len(pool) - i)
        pool[i], pool[other] = pool[other], pool[i]
    return pool[:count]
