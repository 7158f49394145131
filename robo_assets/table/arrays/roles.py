"""Gives each array its role: the action, the state, a camera, a column, the task, or none."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_DIM, MAX_VALUES
from robo_assets.core.names import printable, some
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, EXTRA, STATE
from robo_assets.formats.picture_arrays import MAX_PIXELS, may_be_pictures
from robo_assets.table.arrays.recording import ArrayRecording, StepArray
from robo_assets.table.mapping import ITS_TABLE, NEXT_STATE, plain_path
from robo_assets.table.stated import task_fields

_K = TypeVar("_K")

NO_ACTION = "action_unknown"  # a rule

_SMALLEST_SIDE = 16  # a smaller array is a column, unless the mapping names it as a camera
_MOST_AXES = 5  # of a step, in lerobot
_NAMES_SHOWN = 20
_DEPTH = re.compile("depth", re.IGNORECASE)
_LABELS = re.compile("seg|mask|label", re.IGNORECASE)  # a video would blur their numbers
_PICTURES = re.compile("img|image|rgb|colou?r|cam|pixel|view|frame", re.IGNORECASE)
_DEPTH_TYPES = ("uint16", "int16", "int32", "float16", "float32", "float64")


@dataclass
class Roles:
    action: Sequence[str] = ()  # empty if it is the next state
    state: Sequence[str] = ()
    # The array of each, by its name in the episode.
    cameras: dict[str, str] = field(default_factory=dict)
    depth: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    task: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)


def roles_of(recording: ArrayRecording) -> Roles:
    """Raises BadInput if there is no action, or the mapping names an array that does not fit."""
    return _Casting(recording).roles()


def vectors_among(arrays: Mapping[str, StepArray]) -> list[str]:
    """Those that could be a state or an action."""
    return [
        name
        for name, array in arrays.items()
        if array.is_numeric and len(array.shape) < 3 and 0 < math.prod(array.shape) <= MAX_DIM
    ]


def listed(arrays: Mapping[str, StepArray], names: Iterable[str]) -> str:
    """For a message, with the width of each."""
    texts = [f"{name} ({math.prod(arrays[name].shape)})" for name in names]
    return some(texts, _NAMES_SHOWN) or "none"


class _Casting:
    def __init__(self, recording: ArrayRecording) -> None:
        self._recording, self._arrays, self._given = recording, recording.arrays, recording.mapping
        description = recording.description
        self._described = description.arrays if description else {}
        self._added = description.added if description else ()
        self._roles = Roles()

    def roles(self) -> Roles:
        roles, given = self._roles, self._given
        self._take_joints()
        roles.cameras = self._named("cameras", given.cameras)
        roles.depth = self._named("depth", given.depth)
        roles.columns = self._named("columns", given.columns)
        for array in roles.columns.values():
            if reason := self._why_no_column(array):
                raise self._misfit("columns", f"{array}, which is {reason}")
        if isinstance(given.bgr, list):
            self._named("bgr", {name: name for name in given.bgr})
        taken = {*roles.action, *roles.state, *roles.columns.values()}
        taken |= {*roles.cameras.values(), *roles.depth.values()}
        free = [name for name in self._arrays if name not in taken]
        roles.task = self._instruction(free)
        free = [name for name in free if name != roles.task]
        short_names = Counter(name.rpartition("/")[2] for name in free)
        for name in free:
            self._cast(name, is_unique=short_names[name.rpartition("/")[2]] == 1)
        return roles

    def _take_joints(self) -> None:
        roles, given, layout = self._roles, self._given, self._recording.layout
        roles.state = self._vectors(STATE, given.state, layout.state)
        if (given.action or layout.action) == NEXT_STATE:
            if not roles.state:
                raise self._no_action("Its action is to be the next state, but it has no state.")
            return
        assert not isinstance(given.action, str)
        roles.action = self._vectors(ACTION, given.action, layout.action)
        if not roles.action:
            raise self._no_action("Nothing says which of its arrays make the action.")

    def _vectors(self, key: str, given: Sequence[str] | None, usual: Sequence[str]) -> list[str]:
        if given is None:
            if ignored := list(filter(self._given.ignores, usual)):
                raise self._misfit("ignore", f"{some(ignored)}, which is its {key}")
            return list(usual)
        names = list(self._named(key, dict(enumerate(given))).values())
        for name in names:
            if not (self._arrays[name].is_numeric and self._fits(name, MAX_DIM)):
                raise self._misfit(key, f"{name}, which is no vector of up to {MAX_DIM:,} numbers")
        return names

    def _named(self, key: str, given: Mapping[_K, str] | None) -> dict[_K, str]:
        arrays = {name: plain_path(array) for name, array in (given or {}).items()}
        for array in arrays.values():
            if array not in self._arrays:
                has = some(list(self._arrays), _NAMES_SHOWN)
                raise self._misfit(key, f"{array}, and its arrays are {has}")
        return arrays

    def _instruction(self, free: Sequence[str]) -> str | None:
        """One that is called `language` stays a column, as it may only say "English"."""
        names = [
            name for name in free if not (name in self._described or self._given.ignores(name))
        ]
        texts = [name for name in task_fields(names) if may_be_task(self._arrays[name])]
        return next((name for name in texts if not name.endswith(("lang", "language"))), None)

    def _cast(self, array: str, *, is_unique: bool) -> None:
        roles, stored = self._roles, self._arrays[array]
        short, described = array.rpartition("/")[2], self._described.get(array)
        kind = described.kind if described else _apparent_kind(array, stored)
        if self._given.ignores(array):
            roles.left_out[array] = left_out.IGNORED
        elif array in self._added:
            roles.left_out[array] = left_out.OF_AN_EXPORT
        elif kind in ("image", "depth"):
            is_depth = kind == "depth"
            if (self._given.depth if is_depth else self._given.cameras) is not None:
                roles.left_out[array] = left_out.NOT_CHOSEN
                return
            name = re.sub(r"[^\w-]", "_", short if is_unique else array)
            name = _unlike(described.name if described else name, {*roles.cameras, *roles.depth})
            (roles.depth if is_depth else roles.cameras)[name] = array
        elif stored.is_encoded and stored.dtype == "uint8" and _DEPTH.search(array):
            roles.left_out[array] = left_out.LOSSY_DEPTH
        elif reason := self._why_no_column(array):
            roles.left_out[array] = reason
        else:
            name = described.name if described else self._recording.layout.columns.get(array, "")
            if name in ("", STATE, ACTION):
                name = EXTRA + printable(array).replace("/", ".")
            roles.columns[_unlike(name, roles.columns)] = array

    def _why_no_column(self, array: str) -> str | None:
        stored = self._arrays[array]
        most_axes = 1 if stored.dtype == "string" else _MOST_AXES
        if not stored.dtype or stored.is_encoded or 0 in stored.shape:
            return left_out.UNFIT_TYPE
        if len(stored.shape) > most_axes:
            return left_out.UNFIT_TYPE
        return None if self._fits(array, MAX_COLUMN_DIM) else left_out.TOO_LARGE

    def _fits(self, array: str, widest: int) -> bool:
        dim = math.prod(self._arrays[array].shape)
        return 0 < dim <= widest and dim * self._recording.rows <= MAX_VALUES

    def _no_action(self, cause: str) -> BadInput:
        cause += f" Its vectors are {listed(self._arrays, vectors_among(self._arrays))}."
        remedy = (
            f'Add this line {ITS_TABLE}.action = ["…"]. Or give "{NEXT_STATE}" there, and `state`.'
        )
        return BadInput(NO_ACTION, self._recording.path, cause, remedy)

    def _misfit(self, key: str, what: str) -> BadInput:
        cause, remedy = f"`{key}` names {what}.", f"Correct this line {ITS_TABLE}.{key}"
        return BadInput("mapping_invalid", self._recording.path, cause, remedy)


def holds_colour(array: StepArray) -> bool:
    if array.is_encoded:
        return array.dtype == "uint8" and array.shape[-1] in (1, 3)
    return array.is_numeric and may_be_pictures(np.dtype(array.dtype), array.shape)


def holds_depth(array: StepArray) -> bool:
    is_one_plane = len(array.shape) == 2 or array.shape[2:] == (1,)
    is_sane = math.prod(array.shape[:2]) <= MAX_PIXELS and 0 not in array.shape
    return is_one_plane and is_sane and array.dtype in _DEPTH_TYPES


def may_be_task(array: StepArray) -> bool:
    """Language Table has the bytes of its instruction as numbers."""
    is_one_text = array.dtype == "string" and math.prod(array.shape) == 1
    return is_one_text or array == StepArray("int32", (512,))


def _apparent_kind(name: str, array: StepArray) -> str:
    if not array.is_encoded and min(sorted(array.shape)[-2:], default=0) < _SMALLEST_SIDE:
        return "other"
    if _DEPTH.search(name) and holds_depth(array):
        return "depth"
    if _LABELS.search(name) or (_DEPTH.search(name) and array.is_encoded):
        return "other"
    # Floats in that shape may as well be forces or points.
    is_meant = array.dtype == "uint8" or _PICTURES.search(name)
    return "image" if is_meant and holds_colour(array) else "other"


def _unlike(name: str, taken: Container[str]) -> str:
    while name in taken:  # `a/b` beside `a.b`
        name += "_"
    return name
