"""The features of an export: where each stream and field of a set lies in an episode's record."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from robo_assets.episode.record import ACTION, EXTRA, STATE
from robo_assets.exports.named_arrays import SOURCE_STEP, ArrayNames, exported_features
from robo_assets.formats.lerobot.keys import SUBTASK
from robo_assets.formats.rlds import keys
from robo_assets.formats.rlds.features import STEPS, Feature
from robo_assets.sets import index as sets

_OBSERVATION = "observation"
_ADDED_BY_DLIMP = ("traj_metadata", "_len", "_traj_index", "_frame_index")  # Octo's loader
_RESERVED = (_OBSERVATION, keys.INSTRUCTION, SOURCE_STEP, *_ADDED_BY_DLIMP)
_OWN_FIELDS = (keys.SOURCE_EPISODE, keys.LICENSE, keys.OTHER_FIELDS)
_FIELD_TYPES = {bool: "bool", int: "int64", float: "float64", str: "string"}
_FLAGS = {
    keys.IS_FIRST: [EXTRA + keys.IS_FIRST],
    keys.IS_LAST: [EXTRA + keys.IS_LAST],
    keys.IS_TERMINAL: ["next.terminated", "next.done"],
}


@dataclass(frozen=True)
class Schema:
    names: ArrayNames
    signals: Mapping[str, Feature]
    cameras: Mapping[str, Feature]
    added: Mapping[str, Feature]  # by array, the features of the steps that are no signal
    rounded: Mapping[str, Feature]  # by signal, the float32 copies of a float64 state or action
    fields: Mapping[str, Feature]  # with the export's own

    @property
    def features(self) -> list[Feature]:
        groups = self.signals, self.cameras, self.added, self.rounded, self.fields
        return [feature for group in groups for feature in group.values()]


def schema_of(index: sets.SetIndex, image_format: Literal["jpeg", "png"]) -> Schema:
    signals = exported_features(index)
    flags = _recorded_flags(signals)
    wanted = {name: _array(name) for name in sorted(signals, key=_rank) if name not in flags}
    # OpenVLA and Octo take only plain floats, which have the precision of float32.
    rounded = {
        name: wanted[name]
        for name in (STATE, ACTION)
        if name in signals and signals[name].dtype == "float64"
    }
    wanted |= {name: f"{array}_float64" for name, array in rounded.items()}
    cameras = {name: f"{_OBSERVATION}/{name}" for name in index.cameras}
    names = ArrayNames.unique(wanted, cameras, [*_RESERVED, *_FLAGS, *rounded.values()])
    names = ArrayNames({**names.signals, **flags}, names.cameras)
    added = {keys.INSTRUCTION: "string", SOURCE_STEP: "int64"}
    added |= {flag: "bool" for flag in _FLAGS if flag not in flags.values()}
    fields = _shared_fields(index) | dict.fromkeys(_OWN_FIELDS, "string")
    return Schema(
        names=names,
        signals={
            name: _exact(STEPS + names.signals[name], one.dtype, _shape(name, one))
            for name, one in signals.items()
        },
        cameras={
            name: Feature(STEPS + array, depth.dtype, (*index.cameras[name], 1), "png")
            if (depth := index.depth.get(name))
            else Feature(STEPS + array, "uint8", (*index.cameras[name], 3), image_format)
            for name, array in names.cameras.items()
        },
        added={array: Feature(STEPS + array, dtype) for array, dtype in added.items()},
        rounded={
            name: Feature(STEPS + array, "float32", signals[name].shape)
            for name, array in rounded.items()
        },
        fields={name: _exact(keys.EPISODE_METADATA + name, fields[name]) for name in fields},
    )


def _recorded_flags(signals: Mapping[str, sets.Feature]) -> dict[str, str]:
    """The set's columns that become RLDS's flags, each with its flag."""
    are_flags = {name for name, one in signals.items() if (one.dtype, one.dim) == ("bool", 1)}
    found = {flag: [name for name in _FLAGS[flag] if name in are_flags] for flag in _FLAGS}
    return {names[0]: flag for flag, names in found.items() if names}


def _rank(signal: str) -> tuple[bool, bool]:
    """Who keeps a name that several want."""
    return signal not in (STATE, ACTION), signal.startswith(EXTRA)


def _array(signal: str) -> str:
    usual = {STATE: f"{_OBSERVATION}.state", "next.reward": "reward", "next.discount": "discount"}
    usual[SUBTASK] = "subtask"
    name = usual.get(signal, signal.removeprefix(EXTRA)).replace("/", ".")
    return re.sub(rf"^{_OBSERVATION}\.(?=.)", f"{_OBSERVATION}/", name) or "_"


def _shape(signal: str, feature: sets.Feature) -> tuple[int, ...]:
    is_scalar = feature.shape == (1,) and signal not in (STATE, ACTION)
    return () if is_scalar else feature.shape


def _exact(key: str, dtype: str, shape: tuple[int, ...] = ()) -> Feature:
    """A plain float64 would be stored as a float32."""
    return Feature(key, dtype, shape, "bytes" if dtype == "float64" else "none")


def _shared_fields(index: sets.SetIndex) -> dict[str, str]:
    """Those that every episode has as a single value of one type. The others become JSON."""
    first, *others = (member.episode.metadata for member in index.episodes)
    types = {name: _field_type(value) for name, value in first.items()}
    return {
        name: dtype
        for name, dtype in sorted(types.items())
        if dtype
        and re.fullmatch(r"[\w.-]+", name)
        and name not in _OWN_FIELDS
        and all(_field_type(fields.get(name)) == dtype for fields in others)
    }


def _field_type(value: Any) -> str:
    is_too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
    return "" if is_too_large else _FIELD_TYPES.get(type(value), "")
