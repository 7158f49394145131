"""Which episodes give samples, and which frame of which episode each sample's number means."""

import warnings
from pathlib import Path

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.names import counted
from robo_assets.loaders.index_file import REBUILD
from robo_assets.loaders.weights import EpisodeWeights
from robo_assets.sets.contents import SetContents


class Numbering:
    """Numbers the samples of one split from 0, episode by episode.

    A *position* counts the episodes of the whole set, and a *place* only those that give a sample.
    """

    def __init__(
        self,
        contents: SetContents,
        index_path: Path,
        *,
        split: str,
        chunk_size: int,
        episode_ends: bool,
    ) -> None:
        in_split = [
            position for position, own in enumerate(contents.splits) if split in ("all", own)
        ]
        if split == "validation" and not in_split:
            raise ValueError(f"{index_path} holds out no episode, so {split=} would be empty.")
        self.total_episodes = len(in_split)
        self.total_frames = sum(contents.lengths[position] for position in in_split)

        unsampled_frames = 0 if episode_ends else chunk_size
        counts = {position: contents.lengths[position] - unsampled_frames for position in in_split}
        too_short = [position for position in in_split if counts[position] <= 0]
        if too_short:
            warnings.warn(
                f"{index_path}: {len(too_short):,} of {counted(len(in_split), 'episode')} give no "
                f"sample, having no more steps than {chunk_size=}. The first is at position "
                f"{too_short[0]:,}. Pass episode_ends=True to sample every step.",
                stacklevel=3,  # the line that opens the dataset
            )
        self.positions = np.array([position for position in in_split if counts[position] > 0], int)
        # The episode at a place has the samples from bounds[place] up to bounds[place + 1].
        self.bounds = np.cumsum([0, *(counts[position] for position in self.positions)])

        weights = np.array([contents.weights[position] for position in self.positions], np.float64)
        if not (np.isfinite(weights) & (weights > 0)).all():
            cause = "An episode's `weight` is not a finite number above 0."
            raise BadInput("index_invalid", index_path, cause, REBUILD)
        self.weights = EpisodeWeights(np.diff(self.bounds), weights)

    @property
    def num_samples(self) -> int:
        return int(self.bounds[-1])

    def locate(self, number: int) -> tuple[int, int]:
        """The place of the sample's episode, and the sample's frame within that episode."""
        place = int(self.bounds.searchsorted(number, side="right")) - 1
        return place, number - int(self.bounds[place])
