"""What all HDF5 layouts share: arrays with a row for each step, as signals and cameras."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.lengths import unequal_lengths
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_STEPS, MAX_VALUES
from robo_assets.core.manifest import Fact
from robo_assets.core.names import counted, printable, some
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.formats import hdf5
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures
from robo_assets.sources.hdf5.picture_arrays import (
    UNUSABLE_REMEDY,
    may_hold_pictures,
    picture_options,
)

_CAMERA_SUFFIXES = ("_image", "_rgb")
_WRITE_AGAIN = "Write the file again, or exclude the episode."


@dataclass(frozen=True)
class Hdf5Episode:
    episode: Episode
    layout: str
    assumed: list[str]  # the settings that come from the layout's convention
    findings: list[Finding]
    trajectory: Sequence[str]  # the datasets that tell it from any other, whatever the settings
    simulated: bool = False
    facts: dict[str, Fact] = field(default_factory=dict)  # that only this layout has


@dataclass
class Steps:
    """One episode's group. Only what is taken from it is checked to lie in this file."""

    path: Path
    group: hdf5.Node
    prefix: str  # of its members' names in the file
    actions: str
    count: int = field(init=False)
    findings: list[Finding] = field(default_factory=list)
    broken_cameras: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        actions = self.dataset(self.actions)
        if actions is None or not is_numeric(actions):
            cause = f"It has no numeric `{self.actions}`, or they are empty."
            raise BadInput("demo_without_actions", self.path, cause, _WRITE_AGAIN)
        require_sane_shape(self.path, self.actions, actions.shape)
        self.count = len(actions)

    def dataset(self, name: str) -> hdf5.Node | None:
        return hdf5.dataset_at(self.path, self.group, name)

    def members(self, name: str) -> list[str]:
        return hdf5.members(hdf5.group_at(self.path, self.group, name))

    def signal(self, signal: str, names: Sequence[str], remedy: str = _WRITE_AGAIN) -> Stream:
        """The datasets side by side, each as a part."""
        parts, dim = {}, 0
        for name in names:
            dataset = self.dataset(name)
            if dataset is None or not is_numeric(dataset):
                folder = name.rpartition("/")[0]
                others = some(self.members(folder), 12) or "nothing"
                cause = f"It has no numeric {name}; {folder or 'the episode'} holds {others}."
                raise BadInput("signal_missing", self.path, cause, remedy)
            require_sane_shape(self.path, name, dataset.shape)
            self._require_rows(name, len(dataset))
            width = math.prod(dataset.shape[1:])
            short = name.rpartition("/")[2]
            parts[name if short in parts else short] = dim, dim + width
            dim += width
        data = Locator.of(self.path, Hdf5Datasets([self.prefix + name for name in names]))
        return Stream(name=signal, data=data, shape=(dim,), parts=parts)

    def columns(self, datasets: Mapping[str, str]) -> dict[str, Stream]:
        """Further columns. One that cannot be read costs only itself."""
        signals = {}
        for column, name in datasets.items():
            try:
                signals[column] = replace(self.signal(column, [name]), parts={})
            except BadInput as failure:
                self.unread.append(column)
                self.findings.append(without_column(column, failure.finding))
        return signals

    def cameras(
        self, folder: str, *, all_cameras: bool, upside_down: bool, bgr: bool | None
    ) -> list[Stream]:
        """`bgr` is by default true of encoded pictures, which OpenCV was given as RGB."""
        keys, cameras = self.members(folder), []
        shorts = [camera_name(key) for key in keys]
        for key, short in zip(keys, shorts, strict=True):
            camera, name = key if shorts.count(short) > 1 else short, f"{folder}/{key}"
            is_meant = (all_cameras or short != key) and "depth" not in key.lower()
            try:
                with hdf5.decoding(self.path):
                    if is_meant or self._holds_plain_pictures(name):
                        cameras.append(self._camera(camera, name, in_any_form=False))
            except BadInput as failure:
                if is_meant:
                    self._note_broken(camera, failure.finding)
        return [_oriented(camera, upside_down, bgr) for camera in cameras]

    def named_cameras(
        self, datasets: Mapping[str, str], *, upside_down: bool, bgr: bool | None
    ) -> list[Stream]:
        """Of datasets that are known to be cameras, so they may be floats or RGBA too."""
        cameras = []
        for camera, name in datasets.items():
            try:
                with hdf5.decoding(self.path):
                    cameras.append(self._camera(camera, name, in_any_form=True))
            except BadInput as failure:
                self._note_broken(camera, failure.finding)
        return [_oriented(camera, upside_down, bgr) for camera in cameras]

    def _holds_plain_pictures(self, name: str) -> bool:
        """Any other array of more than two axes is noted as unread."""
        if (dataset := self.dataset(name)) is None:
            return False
        if hdf5.is_picture_stream(dataset) and "depth" not in name.lower():
            return True
        if dataset.ndim > 2:
            self.unread.append(name)
        return False

    def _camera(self, camera: str, name: str, *, in_any_form: bool) -> Stream:
        dataset, place = self.dataset(name), self.prefix + name
        if dataset is None:
            raise self._no_pictures(name, "no array")
        if hdf5.is_encoded_stream(dataset):
            options, size = Hdf5Pictures(place, encoded=True), None
        elif hdf5.is_picture_stream(dataset):
            options, size = Hdf5Pictures(place), dataset.shape[1:3]
        elif in_any_form and may_hold_pictures(dataset):
            options = picture_options(self.path, dataset, place, min(self.count, len(dataset)))
            size = dataset.shape[2:] if options.channels_first else dataset.shape[1:3]
        else:
            raise self._no_pictures(name, f"{dataset.dtype} of shape {dataset.shape}")
        self._require_rows(name, len(dataset))
        return camera_stream(camera, Locator.of(self.path, options), size, count=self.count)

    def _no_pictures(self, name: str, held: str) -> BadInput:
        cause = (
            f"{name} holds {held}, not JPEG pictures or (steps, height, width, 3) bytes of up "
            f"to {hdf5.MAX_PIXELS:,} pixels."
        )
        return BadInput("camera_unusable", self.path, cause, UNUSABLE_REMEDY)

    def _note_broken(self, camera: str, fault: Finding) -> None:
        self.broken_cameras[camera] = fault.cause
        self.findings.append(replace(fault, camera=camera))

    def _require_rows(self, name: str, rows: int) -> None:
        if rows < self.count:
            cause = f"It has {counted(self.count, 'action')}, but {counted(rows, 'row')} of {name}."
            raise BadInput("rows_missing", self.path, cause, _WRITE_AGAIN)
        remedy = "The rows after the last action are not used. Exclude it if they came first."
        self.findings += unequal_lengths(self.path, {name: rows}, self.count, "action", remedy)


def require_sane_shape(path: Path, name: str, shape: Sequence[int]) -> None:
    """A tiny file can declare any shape."""
    if (
        shape[0] > MAX_STEPS
        or math.prod(shape[1:]) > MAX_COLUMN_DIM
        or math.prod(shape) > MAX_VALUES
    ):
        cause = (
            f"{name} declares {counted(shape[0], 'step')} of "
            f"{counted(math.prod(shape[1:]), 'number')}, whether or not they were written. The "
            f"limits are {MAX_STEPS:,} steps, {MAX_COLUMN_DIM:,} numbers a step and "
            f"{MAX_VALUES:,} in all."
        )
        raise hdf5.too_large(path, cause)


def without_column(column: str, fault: Finding) -> Finding:
    return replace(fault, severity="warning", cause=f"{fault.cause} So {column} is left out.")


def named(signal: Stream, parts: Mapping[str, Sequence[str]]) -> Stream:
    """With these parts and the names of their dimensions, if it has just that many."""
    names: list[str] = []
    slices = {}
    for part, dimensions in parts.items():
        slices[part] = len(names), len(names) + len(dimensions)
        names += dimensions
    return replace(signal, names=names, parts=slices) if len(names) == signal.dim else signal


def arrays_hash(*arrays: NDArray[Any] | None) -> str:
    hasher = xxhash.xxh3_128()
    for array in arrays:
        if array is not None and not array.dtype.hasobject:
            hasher.update(f"{array.dtype.str}{array.shape}".encode())
            hasher.update(array.tobytes())
    return hasher.hexdigest()


def text(value: object) -> str:
    """Of a JSON value, which may hold half a surrogate pair."""
    return value.encode(errors="replace").decode().strip() if isinstance(value, str) else ""


def _oriented(camera: Stream, upside_down: bool, bgr: bool | None) -> Stream:
    swapped = camera.options(Hdf5Pictures).encoded if bgr is None else bgr
    return camera.with_options(Hdf5Pictures, upside_down=upside_down, bgr=swapped)


def is_numeric(dataset: hdf5.Node) -> bool:
    return bool(dataset.ndim and dataset.size and np.dtype(dataset.dtype).kind in "fiub")


def camera_name(key: str) -> str:
    suffix = next((suffix for suffix in _CAMERA_SUFFIXES if key.endswith(suffix)), "")
    return printable(key.removesuffix(suffix) or key)
