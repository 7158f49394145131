"""The dataset of the original SO-100 script."""

from pathlib import Path

from robo_assets.episode.record import TIMESTAMP
from robo_assets.loaders.dataset import RobotDataset
from robo_assets.loaders.readers import Rows
from robo_assets.sets.contents import Entry, SetContents
from robo_assets.sets.index import KIND


class SO100Dataset(RobotDataset):
    """`RobotDataset` for an SO-100 set, with the same arguments, as the original script has it.

    Its cameras are `observation.images.image` and `observation.images.image2`. A sample's
    `timestamp` is the recorded one, and its `episode_index` counts within its own dataset.
    """

    _NAME = "SO100Dataset"

    def _read_contents(self, path: Path, data_root: str) -> SetContents:
        contents = super()._read_contents(path, data_root)
        if contents.asset == KIND:
            raise ValueError(
                f"{path} is the index of a general set, not of an SO-100 set. "
                f"Use robo_assets.RobotDataset.open({str(path.parent)!r})."
            )
        return contents

    def _time_and_episode(self, entry: Entry, rows: Rows, frame: int) -> tuple[float, int]:
        return float(rows[TIMESTAMP][frame]), int(entry.episode.id.rpartition("#")[2])
