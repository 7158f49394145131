"""Lists heavy samples again, so that a sampler that knows no weights still draws by them."""

import numpy as np

from robo_assets.core.errors import RoboAssetsError
from robo_assets.loaders.weights import EpisodeWeights

# PyTorch's shuffle holds about 40 bytes for each index.
_MOST_REPEATS = 50_000_000
_MOST_REPEATS_PER_SAMPLE = 10  # which a set of any size may have


class Repeats:
    """The samples that a dataset lists after it has listed each one once.

    With them, a sample appears as often as its weight exceeds the lightest. A fraction is spread
    evenly over the episode: at 1.5 times the lightest weight, every second sample is repeated.
    """

    def __init__(self, weights: EpisodeWeights) -> None:
        self._lengths = weights.lengths
        self._first_samples = np.cumsum(self._lengths) - self._lengths
        self._lightest, self._heaviest = weights.weights.min(), weights.weights.max()
        with np.errstate(over="ignore"):
            ends = np.cumsum(self._lengths * (weights.weights / self._lightest - 1))
        self._fit = ends[-1] <= max(_MOST_REPEATS, _MOST_REPEATS_PER_SAMPLE * self._lengths.sum())
        self._bounds = np.rint([0, *ends] if self._fit else [0]).astype(np.int64)

    def __len__(self) -> int:
        if not self._fit:
            raise RoboAssetsError(
                f"The set's weights run from {self._lightest:g} to {self._heaviest:g}, so a pass "
                "that has every sample by its weight is too long to shuffle. Give the DataLoader "
                "sampler=RunSampler(dataset, run_length=1), or bring the `weights` closer "
                "together. To read each sample once, open the set with weighted=False."
            )
        return int(self._bounds[-1])

    def __getitem__(self, repeat: int) -> int:
        """The number of the sample that is repeated."""
        episode = int(self._bounds.searchsorted(repeat, side="right")) - 1
        first, stop = map(int, self._bounds[episode : episode + 2])
        frame = int(self._lengths[episode]) * (2 * (repeat - first) + 1) // (2 * (stop - first))
        return int(self._first_samples[episode]) + frame
