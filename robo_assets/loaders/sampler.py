"""A shuffle that keeps a few neighbours together, so that they share their decoding."""

from collections.abc import Iterator, Mapping, Sized

import numpy as np
import torch.distributed
from numpy.typing import NDArray
from torch.utils.data import Sampler

from robo_assets.loaders.weights import EpisodeWeights

_RUNS_AT_ONCE = 1024  # expanded into samples


class RunSampler(Sampler[int]):
    """Yields every sample once an epoch, in shuffled runs of `run_length` neighbours.

    The order depends only on the arguments and the epoch, and runs begin at other samples in each
    epoch. With a batch size that is a multiple of `run_length`, no run is split between workers.

    Of a set with weights, an epoch has `dataset.num_frames` draws, in proportion to the weights:
    heavy samples several times, and light ones not in every epoch.

    Args:
        dataset: What to sample from. Only its length and its `episode_weights` are read.
        run_length: How many consecutive samples stay together; 1 is a plain shuffle.
        seed: Fixes the order, together with the epoch. Give every rank the same one.
        rank: This process's number. Defaults to that of `torch.distributed`, or else 0.
        world_size: The number of ranks. Defaults to that of `torch.distributed`, or else 1.
            Ranks get disjoint shares that differ by at most one sample.
        drop_last: Leaves out that odd sample, so that all ranks get equally many.
    """

    def __init__(
        self,
        dataset: Sized,
        *,
        run_length: int = 8,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
    ) -> None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            rank = torch.distributed.get_rank() if rank is None else rank
            world_size = torch.distributed.get_world_size() if world_size is None else world_size
        if (rank is None) != (world_size is None):
            raise ValueError(f"Give both or neither of {rank=} and {world_size=}.")
        self.rank, self.world_size = rank or 0, 1 if world_size is None else world_size
        if not 0 <= self.rank < self.world_size:
            raise ValueError(f"{rank=} must be from 0 to one less than {world_size=}.")
        if run_length < 1 or seed < 0:
            raise ValueError(f"{run_length=} must be 1 or more, and {seed=} must be 0 or more.")
        self.run_length, self.seed, self.drop_last = run_length, seed, drop_last
        self._weights: EpisodeWeights | None = getattr(dataset, "episode_weights", None)
        # Drawing by weight from the dataset's repeats too would apply the weights twice.
        self._samples = int(self._weights.lengths.sum()) if self._weights else len(dataset)
        self.set_epoch(0)

    def __len__(self) -> int:
        share, odd = divmod(self._samples, self.world_size)
        return share + (self.rank < odd and not self.drop_last)

    def set_epoch(self, epoch: int, *, start_index: int = 0) -> None:
        """Chooses the next pass, less the first `start_index` of this rank's samples.

        Without this call, a pass that ends moves on to the next epoch.

        Args:
            epoch: Whose order the next pass has, from 0.
            start_index: How many samples to skip, from 0 to `len(self)`.
        """
        if epoch < 0 or not 0 <= start_index <= len(self):
            raise ValueError(
                f"{epoch=} must be 0 or more, and {start_index=} must be from 0 to {len(self)}."
            )
        self._epoch, self._start, self._yielded = epoch, start_index, start_index

    def state_dict(self) -> dict[str, int]:
        """Saves the position in the epoch, for a checkpoint.

        Counts what was yielded, which a DataLoader with workers has not all handed over yet.

        Returns:
            "epoch" and "start_index", and what fixes the order: "samples", "run_length", "seed",
            "world_size" and, if the set has any, a checksum of its "weights".
        """
        return {"epoch": self._epoch, "start_index": self._yielded, **self._order_settings()}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Makes the next pass resume from a saved position.

        Args:
            state: What `state_dict` returned.

        Raises:
            ValueError: It was saved with another dataset length, `run_length`, `seed`,
                `world_size` or weights, so the order would differ.
        """
        settings = self._order_settings()
        # A bare position, as lerobot's trainer gives, says nothing of weights.
        if "samples" in state and state.get("weights") != settings.get("weights"):
            raise ValueError(
                "The set's weights have changed since the state was saved, so the order would "
                "differ. Start a new epoch with set_epoch instead."
            )
        for name, value in settings.items():
            if state.get(name, value) != value:
                raise ValueError(
                    f"The state was saved with {name}={state[name]}, but this sampler has {value}, "
                    "so the order would differ. Start a new epoch with set_epoch instead."
                )
        self.set_epoch(state["epoch"], start_index=state["start_index"])

    def __iter__(self) -> Iterator[int]:
        epoch, skip = self._epoch, self._start
        self._start, self._yielded = 0, skip
        for block in self._draws(self._weights, epoch) if self._weights else self._blocks(epoch):
            for sample in block[skip:].tolist():
                self._yielded += 1
                yield sample
            skip = max(0, skip - len(block))
        if self._epoch == epoch:
            self.set_epoch(epoch + 1)

    def _order_settings(self) -> dict[str, int]:
        return {
            "samples": self._samples,
            "run_length": self.run_length,
            "seed": self.seed,
            "world_size": self.world_size,
            **({"weights": self._weights.checksum} if self._weights else {}),
        }

    def _draws(self, weights: EpisodeWeights, epoch: int) -> Iterator[NDArray[np.int64]]:
        """All ranks draw equally many whole runs, and each cuts its own to its length."""
        random, remaining = np.random.default_rng([self.seed, epoch]), len(self)
        runs = -(-self._samples // (self.run_length * self.world_size))
        for block in weights.draw(random, runs, self.run_length, self.rank, self.world_size):
            yield block[:remaining]
            remaining = max(0, remaining - len(block))

    def _blocks(self, epoch: int) -> Iterator[NDArray[np.int64]]:
        """Cuts the ring of all samples at a random place, and deals its runs to the ranks."""
        if not self._samples:
            return
        random = np.random.default_rng([self.seed, epoch])
        origin = int(random.integers(self._samples))
        rounds, rest = divmod(self._samples, self.run_length * self.world_size)
        runs = random.permutation(rounds * self.world_size)[self.rank :: self.world_size]
        for first in range(0, rounds, _RUNS_AT_ONCE):
            starts = origin + runs[first : first + _RUNS_AT_ONCE] * self.run_length
            yield (starts[:, None] + np.arange(self.run_length)).ravel() % self._samples
        leftover = np.arange(origin - rest, origin) % self._samples
        share = np.array_split(leftover, self.world_size)[self.rank]
        yield share[: len(self) - rounds * self.run_length]
