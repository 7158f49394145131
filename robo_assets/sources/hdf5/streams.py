"""What all HDF5 layouts share: arrays with a row for each step, as signals and cameras."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.lengths import unequal_lengths
from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_STEPS, MAX_VALUES
from robo_assets.core.manifest import Fact
from robo_assets.core.names import counted, printable, some
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.formats import hdf5
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures
from robo_assets.sources.hdf5.arrays import arrays_below, holds_vectors, is_numeric
from robo_assets.sources.hdf5.picture_arrays import (
    UNUSABLE_REMEDY,
    may_hold_pictures,
    picture_options,
)
from robo_assets.sources.hdf5.settings import NEXT_STATE, FileSettings, plain_path

_CAMERA_SUFFIXES = ("_image", "_rgb")
_WRITE_AGAIN = "Write the file again, or exclude the episode."
_IN_CONFIG = under('hdf5.files."GLOB"')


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
    settings: FileSettings  # what it maps overrides what a layout asks for
    has_final_observation: bool = False  # so that arrays may have a row more than there are steps
    count: int = 0  # known once `action_and_state` has been called
    findings: list[Finding] = field(default_factory=list)
    broken_cameras: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)

    def action_and_state(
        self,
        *,
        action: Sequence[str],
        state: Sequence[str],
        state_parts: Mapping[str, Sequence[str]] | None = None,
    ) -> dict[str, Stream]:
        """Takes the layout's own datasets of each, and the names that it has for its state."""
        given = self.settings
        state = self._unless_ignored(STATE, state) if given.state is None else given.state
        if given.action == NEXT_STATE:
            self._count_by_state(state)
            signals = self._state(state, state_parts)
            following = replace(signals[STATE], name=ACTION, first=1, control="absolute")
            return {ACTION: following} | signals
        action = given.action or self._unless_ignored(ACTION, action)
        self._count_by_action(action[0])
        commands = self.signal(ACTION, action, "Correct `action` in the config.")
        if len(action) == 1:
            commands = replace(commands, parts={})
        return {ACTION: commands} | self._state(state, state_parts)

    def takes_action_from(self, *names: str) -> bool:
        """Whether the config names just these datasets as the action."""
        given = self.settings.action
        return isinstance(given, list) and tuple(map(plain_path, given)) == names

    def trajectory(self, usual: Sequence[str]) -> list[str]:
        """The datasets of its `trajectory_hash`, on which no mapping has any effect.

        They are the layout's `usual` ones, of which the first is its action. Without that, they
        are all that could be mapped as a state or an action.
        """
        action = self.dataset(usual[0]) if usual else None
        if action is None or not is_numeric(action):
            arrays = arrays_below(self.path, self.group)
            usual = [name for name, array in arrays.items() if holds_vectors(array)]
        return [self.prefix + name for name in usual]

    def dataset(self, name: str) -> hdf5.Node | None:
        return hdf5.dataset_at(self.path, self.group, name)

    def members(self, name: str) -> list[str]:
        return hdf5.members(hdf5.group_at(self.path, self.group, name))

    def signal(self, signal: str, names: Sequence[str], remedy: str = _WRITE_AGAIN) -> Stream:
        """The datasets side by side, each as a part."""
        parts, dim = {}, 0
        for name in names:
            dataset = self._numbers(name, remedy)
            self._require_rows(name, len(dataset))
            width = math.prod(dataset.shape[1:])
            short = name.rpartition("/")[2]
            parts[name if short in parts else short] = dim, dim + width
            dim += width
        data = Locator.of(self.path, Hdf5Datasets([self.prefix + name for name in names]))
        return Stream(name=signal, data=data, shape=(dim,), parts=parts)

    def columns(self, usual: Mapping[str, str]) -> dict[str, Stream]:
        """The config's further columns, or else these. One that is unreadable costs only itself."""
        datasets, signals = self.settings.columns, {}
        if datasets is None:
            datasets = {key: name for key, name in usual.items() if not self.settings.ignores(name)}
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
        """The config's cameras, or else those of the group `folder`.

        `bgr` is by default true of encoded pictures, which OpenCV was given as RGB.
        """
        if self.settings.cameras is not None:
            return self.named_cameras(self.settings.cameras, upside_down=upside_down, bgr=bgr)
        keys, cameras = self.members(folder), []
        shorts = [camera_name(key) for key in keys]
        for key, short in zip(keys, shorts, strict=True):
            camera, name = key if shorts.count(short) > 1 else short, f"{folder}/{key}"
            if self.settings.ignores(name):
                continue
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

    def _unless_ignored(self, signal: str, usual: Sequence[str]) -> Sequence[str]:
        if ignored := [name for name in usual if self.settings.ignores(name)]:
            cause = f"`ignore` covers {some(ignored)}, which its layout takes for the {signal}."
            remedy = f"Narrow `ignore`, or give `{signal}` {_IN_CONFIG}."
            raise BadInput("signal_missing", self.path, cause, remedy)
        return usual

    def _count_by_action(self, name: str) -> None:
        if self.settings.action:
            self.count = len(self._numbers(name, "Correct `action` in the config."))
            return
        actions = self.dataset(name)
        if actions is None or not is_numeric(actions):
            cause = f"It has no numeric `{name}`, or they are empty."
            remedy = f"{_WRITE_AGAIN} If they lie elsewhere, give `action` {_IN_CONFIG}."
            raise BadInput("demo_without_actions", self.path, cause, remedy)
        require_sane_shape(self.path, name, actions.shape)
        self.count = len(actions)

    def _count_by_state(self, state: Sequence[str]) -> None:
        """The last state is only the last action, and no step of its own."""
        self.has_final_observation = True
        remedy = f"Give `state` {_IN_CONFIG}."
        self.count = len(self._numbers(state[0], remedy)) - 1 if state else 0
        if not self.count:
            cause = "Its action is the next state, but it has fewer than two states."
            remedy = _WRITE_AGAIN if state else remedy
            raise BadInput("demo_without_actions", self.path, cause, remedy)
        for name in state:
            if (rows := len(self._numbers(name, remedy))) <= self.count:
                cause = f"It has {self.count + 1:,} rows of {state[0]}, but {rows:,} of {name}."
                raise BadInput("rows_missing", self.path, cause, _WRITE_AGAIN)

    def _state(
        self, names: Sequence[str], usual_parts: Mapping[str, Sequence[str]] | None
    ) -> dict[str, Stream]:
        if not names:
            return {}
        if self.settings.state:
            return {STATE: self.signal(STATE, names, "Correct `state` in the config.")}
        remedy = f"Write the file again, or name its state's datasets with `state` {_IN_CONFIG}."
        state = self.signal(STATE, names, remedy)
        return {STATE: named(state, usual_parts) if usual_parts else state}

    def _numbers(self, name: str, remedy: str) -> hdf5.Node:
        dataset = self.dataset(name)
        if dataset is None or not is_numeric(dataset):
            folder = name.rpartition("/")[0]
            others = some(self.members(folder), 12) or "nothing"
            cause = f"It has no numeric {name}; {folder or 'the episode'} holds {others}."
            raise BadInput("signal_missing", self.path, cause, remedy)
        require_sane_shape(self.path, name, dataset.shape)
        return dataset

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
        if self.has_final_observation and rows == self.count + 1:
            return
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


def camera_name(key: str) -> str:
    suffix = next((suffix for suffix in _CAMERA_SUFFIXES if key.endswith(suffix)), "")
    return printable(key.removesuffix(suffix) or key)
