"""Refuses the parts of an HDF5 episode that hold rows which were never written."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.names import printable
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures
from robo_assets.sources.hdf5.mobile_base import BASE_ACTION

_FEWEST_JOINTS = 3  # a gripper's one or two do reach zero
_RESTS_AT_ZERO = re.compile(r"vel|acc|effort|force|torque|wrench|contact|action", re.IGNORECASE)


@dataclass(frozen=True)
class WrittenRows:
    """Each method raises BadInput. Rows after the episode's last step do not count."""

    path: Path
    file: hdf5.Node
    episode: Episode
    remedy: str
    if_recorded: str = ""  # the further remedy, where only their values tell of the rows
    zeros_recorded: bool = False  # the user's word

    def require_signal(self, signal: Stream) -> None:
        name, datasets = signal.name, signal.options(Hdf5Datasets).datasets
        for place in datasets:
            dataset = self._stored(place, signal)
            rows = self._rows(dataset, signal)
            fewest = _FEWEST_JOINTS if len(datasets) > 1 or name != STATE else 2
            if self.zeros_recorded or dataset.dtype.kind != "f":
                continue
            if not rows or dataset.size < fewest * len(dataset):
                continue
            if name == ACTION:
                holds_poses = signal.control == "absolute" and place != BASE_ACTION
            else:
                holds_poses = name == STATE and not _RESTS_AT_ZERO.search(place.rpartition("/")[2])
            if holds_poses:
                self._refuse_blank(dataset, hdf5_unwritten.first_blank_pose(dataset, rows))
            elif name != ACTION:
                start = hdf5_unwritten.blank_tail(dataset, rows)
                self._refuse_blank(dataset, start if start and self._moves_from(start) else None)

    def require_camera(self, camera: Stream) -> None:
        pictures = camera.options(Hdf5Pictures)
        if not pictures.encoded:  # a blank JPEG picture fails to decode
            dataset = self._stored(pictures.dataset, camera)
            if not self.zeros_recorded:
                start = hdf5_unwritten.first_blank_picture(dataset, self._rows(dataset, camera))
                self._refuse_blank(dataset, start, "a black picture of zeros")

    def require_states(self, place: str) -> None:
        """A simulator's, which a replay shows."""
        dataset = self._stored(place)
        hdf5.require_readable_size(self.path, dataset.id)
        if dataset.dtype.kind == "f" and dataset.size and not self.zeros_recorded:
            start = hdf5_unwritten.first_blank_pose(dataset, self._rows(dataset))
            self._refuse_blank(dataset, start)

    def require_stored(self, dataset: hdf5.Node, rows: int) -> None:
        if (row := hdf5_unwritten.first_unstored_row(dataset, rows)) is not None:
            cause = (
                f"{_name(dataset)} declares {rows:,} rows, but row {row:,} was never written, "
                "and would read as zeros."
            )
            raise BadInput("rows_unwritten", self.path, cause, self.remedy).at_row(row)

    def _stored(self, place: str, stream: Stream | None = None) -> hdf5.Node:
        dataset = hdf5.dataset_at(self.path, self.file, place)
        self.require_stored(dataset, self._rows(dataset, stream))
        return dataset

    def _rows(self, dataset: hdf5.Node, stream: Stream | None = None) -> int:
        """Up to the last step's."""
        steps = self.episode.num_steps or 0
        return min(len(dataset), stream.position(steps - 1) + 1 if stream and steps else steps)

    def _moves_from(self, step: int) -> bool:
        """Whether the robot moves in each step from there on. Velocities are zero at rest."""
        state, steps = self.episode.signals.get(STATE), self.episode.num_steps or 0
        if state is None or step > steps - 2:
            return False
        poses = self._stored(state.options(Hdf5Datasets).datasets[0])[step:steps]
        return bool(np.all((poses[1:] != poses[:-1]).reshape(len(poses) - 1, -1).any(axis=1)))

    def _refuse_blank(self, dataset: hdf5.Node, row: int | None, what: str = "all zeros") -> None:
        if row is not None:
            what = f"all {dataset.fillvalue:g}, its fill value" if dataset.fillvalue else what
            cause = f"Row {row:,} of {_name(dataset)} is {what}, as one that was never written is."
            remedy = self.remedy + self.if_recorded
            raise BadInput("rows_unwritten", self.path, cause, remedy).at_row(row)


def _name(dataset: hdf5.Node) -> str:
    name = dataset.name
    return printable(name if isinstance(name, str) else repr(name)).lstrip("/")
