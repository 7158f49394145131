"""Draws runs of samples by their episodes' weights."""

import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_RUNS_AT_ONCE = 1024  # expanded into samples


class EpisodeWeights:
    """Each episode's number of samples and their weight, in the order of the samples.

    The samples of one weight form a ring, and runs are cut from the rings. A run that reached into
    an episode of another weight would lend it its own chance.
    """

    def __init__(self, lengths: NDArray[np.int64], weights: NDArray[np.float64]) -> None:
        self.lengths, self.weights = lengths, weights
        order = np.flatnonzero(lengths)
        order = order[np.argsort(weights[order], kind="stable")]
        self._first_samples = (np.cumsum(lengths) - lengths)[order]
        self._bounds = np.cumsum([0, *lengths[order]])  # of the episodes, with the rings end to end
        self._ring_weights, firsts = np.unique(weights[order], return_index=True)
        self._ring_starts = self._bounds[firsts]
        self._ring_sizes = np.diff(self._ring_starts, append=self._bounds[-1])

    @property
    def are_equal(self) -> bool:
        return len(self._ring_weights) < 2

    @property
    def checksum(self) -> int:
        """Never 0, which stands for no weights."""
        lengths, weights = self.lengths.astype("<i8"), self.weights.astype("<f8")
        return zlib.crc32(lengths.tobytes() + weights.tobytes()) + 1

    def draw(
        self, random: np.random.Generator, runs: int, run_length: int, rank: int, world_size: int
    ) -> Iterator[NDArray[np.int64]]:
        """The samples of one rank's `runs` runs, in blocks. Every rank gives the same `random`."""
        origins = random.integers(self._ring_sizes)
        ring_runs = np.maximum(self._ring_sizes // run_length, 1)
        first_runs = np.cumsum(ring_runs) - ring_runs
        masses = self._ring_sizes * (self._ring_weights / self._ring_weights[-1])
        ends = np.cumsum(masses) / masses.sum() * runs * world_size + random.random()
        ring_draws = np.diff(ends[:-1].astype(np.int64), prepend=0, append=runs * world_size)
        copies = np.concatenate(list(map(_spread, ring_draws.clip(0), ring_runs)))
        hand = _deal(copies, runs, rank, world_size)
        del copies
        np.random.default_rng([int(random.integers(2**63)), rank]).shuffle(hand)
        for first in range(0, runs, _RUNS_AT_ONCE):
            numbers = hand[first : first + _RUNS_AT_ONCE, None]
            rings = first_runs.searchsorted(numbers, side="right") - 1
            along = (numbers - first_runs[rings]) * run_length + np.arange(run_length)
            places = self._ring_starts[rings] + (origins[rings] + along) % self._ring_sizes[rings]
            episodes = self._bounds.searchsorted(places, side="right") - 1
            yield (self._first_samples[episodes] + places - self._bounds[episodes]).ravel()


def _spread(draws: int, runs: int) -> NDArray[np.int32]:
    """How often each of a ring's runs is drawn: as evenly as whole numbers allow."""
    return np.diff(np.arange(runs + 1) * draws // runs).astype(np.int32)


def _deal(copies: NDArray[np.int32], runs: int, rank: int, world_size: int) -> NDArray[np.int64]:
    """Gives all copies of a run to one rank, then evens the ranks out with the least drawn runs."""
    drawn = np.argsort(-copies, kind="stable")[: np.count_nonzero(copies)]
    spare, lacking = [], [0]
    for other in range(world_size):
        own = drawn[other::world_size]
        hand = np.repeat(own, copies[own])
        spare.append(hand[runs:].copy())
        lacking.append(lacking[-1] + max(0, runs - len(hand)))
        if other == rank:
            kept = hand[:runs]
    return np.concatenate([kept, np.concatenate(spare)[lacking[rank] : lacking[rank + 1]]])
