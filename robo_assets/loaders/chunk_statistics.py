"""Statistics of relative actions, which depend on how far a chunk reaches from its state."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.loaders.index_file import stat_tensor
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.loaders.readers import Reader, ReaderSettings
from robo_assets.sets.contents import Entry
from robo_assets.sets.packed import Records
from robo_assets.sets.statistics import Tally, exact_statistics
from robo_assets.sets.transforms.subtraction import relative_actions


@dataclass(frozen=True)
class ChunkStatistics:
    """Exact, over the chunks of all training frames, less what lies beyond an episode's ends."""

    entries: Records[Entry]  # of the training share
    files: RawFiles
    offsets: NDArray[np.int64]
    dim: int

    def compute(self) -> dict[str, torch.Tensor]:
        reader = Reader(ReaderSettings(self.files, VideoSeeker, (), uint8=False, cache=None))
        with TemporaryDirectory() as folder:
            tally = Tally(Path(folder, ACTION))
            for entry in self.entries:
                rows, action = reader.rows(entry), entry.episode.signals[ACTION]
                steps = np.arange(entry.member.num_steps)
                for offset in self.offsets:
                    frames = steps[(steps + offset >= 0) & (steps + offset < len(steps))]
                    values = rows[ACTION][frames + offset]
                    values = relative_actions(action, values, rows[STATE][frames])
                    tally.add(values[:, : action.real_dim])
            tally.flush()
            stats = msgspec.to_builtins(exact_statistics([tally.path], self.dim))
        return {name: stat_tensor(name, values) for name, values in stats.items()}
