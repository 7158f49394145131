"""What a format is given to plan its files, and how it names them."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from robo_assets.core.home import Home
from robo_assets.core.manifest import Frames, Manifest, Origin
from robo_assets.core.plan import Output, Unit
from robo_assets.sets.index import Member, SetIndex
from robo_assets.sets.settings import SetSettings


@dataclass(frozen=True, kw_only=True)
class EpisodeUnit(Unit):
    """Work on one episode. Its findings name that episode, and a failure offers to exclude it."""

    episode_id: str


@dataclass(frozen=True)
class Destination:
    """Where an export goes. Each split is a dataset of its own."""

    folder: Path  # of the partition, at which the names of its outputs start
    roots: Mapping[str, Path]  # of the datasets, by split
    entry_file: str
    data_globs: Sequence[str]

    @cached_property
    def places(self) -> dict[str, str]:
        """The way from `folder` to each split's root."""
        return {split: os.path.relpath(root, self.folder) for split, root in self.roots.items()}

    @property
    def claims(self) -> list[str]:
        below = [place for place in self.places.values() if not place.startswith("..")]
        return [
            os.path.normpath(f"{glob.escape(place)}/{pattern}")
            for place in below
            for pattern in self.data_globs
        ]


@dataclass(frozen=True)
class ExportRequest:
    index: SetIndex  # it has at least one episode, and its paths are absolute
    stats_file: Path  # the set's statistics of its training share
    settings: SetSettings
    home: Home
    destination: Destination
    previous: Manifest | None  # the last build of this export
    prune: bool = False  # it may do without what only the last build holds

    @property
    def root(self) -> Path:
        """Of the training share's dataset. A finding about the whole export names it."""
        return self.destination.roots["train"]

    @cached_property
    def shares(self) -> dict[str, list[Member]]:
        """The episodes of each dataset to write, by split, in the order that numbers them."""
        shares = {
            split: [member for member in self.index.episodes if member.split == split]
            for split in self.destination.roots
        }
        return {split: members for split, members in shares.items() if members}

    def output(
        self,
        split: str,
        name: str,
        content: Path,
        frames: Sequence[Frames] = (),
        origins: Sequence[Origin] = (),
    ) -> Output:
        """The file `name` in a split's dataset.

        `frames` are those that it holds, as `exports.lineage` gives them. A file with neither
        those nor `origins` describes the whole dataset, and is traced to all of its episodes.
        """
        episodes = [] if frames or origins else [member.episode for member in self.shares[split]]
        return Output(
            name=str(PurePosixPath(self.destination.places[split], name)),
            content=content,
            origins=[*origins, *(Origin(one.id, one.streams[0].path) for one in episodes)],
            frames=frames,
            entry=name == self.destination.entry_file,
        )
