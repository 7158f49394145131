"""Checks what a transform has returned."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_DIM
from robo_assets.formats.lerobot import keys
from robo_assets.sets.user_transforms.interface import Control, EpisodeSignals, Signal

_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,127}")
_TAKEN = {*keys.BOOKKEEPING, *keys.LANGUAGE, "task", "subtask", "subtask_index"}
_TAKEN |= {"observation", "next", "observation.images", "source"}
_TAKEN_PATTERN = re.compile(r"observation\.images\..*|source\..*|.*_is_pad")


class Misfit(Exception):
    """What the transform did wrong, as in "returns …", and the remedy."""


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]  # (steps, ...), with at least two axes
    names: list[str]
    control: Control


def checked_columns(
    returned: object, episode: EpisodeSignals, fixed: Collection[str]
) -> dict[str, Column]:
    """By a sample's keys. `fixed` are the episode's own streams that may not be replaced."""
    if not isinstance(returned, Mapping):
        remedy = 'Return the streams to add or replace, as in {"observation.hand": array}.'
        raise Misfit(f"returns {type(returned).__name__}, and no dict.", remedy)
    columns = {}
    for key, value in returned.items():
        _require_free(key, fixed)
        signal = value if isinstance(value, Signal) else Signal(value)
        values = _numbers(key, signal.values, episode.num_steps)
        if key in (keys.STATE, keys.ACTION):
            values = _joints(key, values, episode)
        names = _names(key, signal, values, episode)
        columns[key] = column = Column(values, names, _control(key, signal, episode))
        if column.control == "relative":
            _require_same_joints(column, episode)
    return columns


def _require_free(key: object, fixed: Collection[str]) -> None:
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        remedy = "Use a letter, and then up to 127 letters, digits and _ . -"
        raise Misfit(f"returns the key {key!r}, which cannot name a column.", remedy)
    if key == "state":
        raise Misfit("returns the key 'state', which is taken.", f"The state is {keys.STATE!r}.")
    if key in fixed or key in _TAKEN or _TAKEN_PATTERN.fullmatch(key):
        remedy = f"Give it another name, such as 'extra.{key.rpartition('.')[2]}_2'."
        raise Misfit(f"returns the key {key!r}, which is taken.", remedy)


def _numbers(key: str, given: Any, num_steps: int) -> NDArray[Any]:
    remedy = "Return a numpy array of numbers or truth values, with a row for each step."
    if np.ma.is_masked(given):
        raise Misfit(f"returns {key!r} with masked values.", "Fill them.")
    try:
        values = np.array(given, order="C")
    except (ValueError, TypeError) as failure:
        raise Misfit(f"returns {key!r} as what is no array ({failure}).", remedy) from None
    if values.dtype.kind not in "fiub" or values.itemsize > 8:
        raise Misfit(f"returns {key!r} as {values.dtype}.", remedy)
    if values.shape[:1] != (num_steps,):
        fault = f"returns {key!r} in the shape {values.shape}, for {num_steps:,} steps."
        raise Misfit(fault, "Return a row for each step. To drop steps, edit the episode.")
    if not 1 <= (width := math.prod(values.shape[1:])) <= MAX_COLUMN_DIM:
        remedy = f"A column holds from 1 to {MAX_COLUMN_DIM:,}."
        raise Misfit(f"returns {key!r} with {width:,} numbers a step.", remedy)
    values = values.astype("float32" if values.dtype.name == "float16" else values.dtype.name)
    return values if values.ndim > 1 else values[:, None]


def _joints(key: str, values: NDArray[Any], episode: EpisodeSignals) -> NDArray[Any]:
    """numpy widens to float64 unasked, so the recorded precision decides."""
    if values.ndim != 2 or values.shape[1] > MAX_DIM:
        remedy = f"Return it as (steps, joints), with up to {MAX_DIM:,} joints."
        raise Misfit(f"returns {key!r} in the shape {values.shape}.", remedy)
    is_double = key in episode and episode[key].dtype == np.float64
    with np.errstate(over="ignore"):
        values = values.astype(np.float64 if is_double else np.float32)
        is_finite = np.isfinite(values.astype(np.float32)).all(axis=1)
    if not is_finite.all():
        fault = f"returns NaN or infinity in {key!r}, first at step {int(is_finite.argmin()):,}."
        raise Misfit(fault, "That would spoil the set's statistics, so return finite numbers.")
    return values


def _names(key: str, signal: Signal, values: NDArray[Any], episode: EpisodeSignals) -> list[str]:
    if signal.names is None:
        is_alike = key in episode and episode[key].shape == values.shape
        return list(episode.names[key]) if is_alike else []
    names = [] if isinstance(signal.names, str) else list(signal.names)
    are_texts = all(isinstance(name, str) for name in names)
    fits = are_texts and values.shape[1:] == (len(names),) and len(set(names)) == len(names)
    if len(signal.names) and not fits:
        fault = f"returns {key!r} in the shape {values.shape}, with the names {signal.names!r}."
        raise Misfit(fault, "Give a list with a name of its own for each number of a row.")
    return list(map(str, names))


def _require_same_joints(action: Column, episode: EpisodeSignals) -> None:
    """Which joints of a relative action are absolute all the same is known only by their places."""
    recorded = episode[keys.ACTION].shape, list(episode.names[keys.ACTION])
    if (action.values.shape, action.names) != recorded:
        remedy = "Keep its joints, and choose among them with `joints`. Or add the state back."
        raise Misfit("returns a relative action with other joints than it was given.", remedy)


# Only `relative_actions` makes an action relative, since it knows which joints are.
_MAY_BE_STATED = ("absolute", "delta", "unknown")


def _control(key: str, signal: Signal, episode: EpisodeSignals) -> Control:
    """Nothing is assumed, since a lower rate would thin out deltas that pass for positions."""
    if key != keys.ACTION:
        if signal.control is not None:
            raise Misfit(f"returns {key!r} with a `control`.", "Only the action has one.")
        return "unknown"
    if signal.control is None or signal.control not in (*_MAY_BE_STATED, episode.control):
        raise Misfit(
            "returns an action, and does not say whether it is absolute or a delta.",
            'Return Signal(values, control="absolute"), or "delta", or control=episode.control.',
        )
    return signal.control
