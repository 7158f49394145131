"""An episode's action, its state and its further columns."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.table.arrays.recording import ArrayRecording
from robo_assets.table.arrays.roles import Roles


def with_joints(episode: Episode, recording: ArrayRecording, roles: Roles) -> Episode:
    state = [_joints(recording, STATE, roles.state)] if roles.state else []
    if roles.action:
        action = _joints(recording, ACTION, roles.action)
    else:
        action = replace(state[0], name=ACTION, first=state[0].first + 1, control="absolute")
    changes = [
        f"{name} is {dtype}, and becomes float64, which rounds whole numbers above 2^53."
        for name in dict.fromkeys([*roles.action, *roles.state])
        if (dtype := recording.arrays[name].dtype).endswith("int64")
    ]
    return replace(episode.with_signals([action, *state]), changes=[*episode.changes, *changes])


def with_columns(episode: Episode, recording: ArrayRecording, roles: Roles) -> Episode:
    """Each is read now. A fault in one costs only that column."""
    signals = list(episode.signals.values())
    for name, array in roles.columns.items():
        try:
            values = recording.values(array)
        except BadInput as failure:
            cause = f"{failure.finding.cause} So {name} is left out."
            recording.findings.append(replace(failure.finding, severity="warning", cause=cause))
            episode = episode.leaving_out([array], left_out.DAMAGED)
            continue
        column = replace(_column(recording, name, array), content_hash=_hash_of([values]))
        if column.kind == "language":
            entries = (entry for text in set(values.flat) for entry in json.loads(text))
            cameras = {entry["camera"] for entry in entries} - {None}
            column = replace(column, cameras=sorted(cameras))
        if column.kind == "text" and left_out.holds_private_path(set(values.flat)):
            episode = episode.leaving_out([array], left_out.PRIVATE_PATH)
        else:
            signals.append(column)
    return episode.with_signals(signals)


def _joints(recording: ArrayRecording, name: str, arrays: Sequence[str]) -> Stream:
    parts: dict[str, tuple[int, int]] = {}
    dim = 0
    for array in arrays:
        short, width = array.rpartition("/")[2], math.prod(recording.arrays[array].shape)
        parts[array if short in parts else short] = dim, dim + width
        dim += width
    stream = Stream(
        name=name,
        data=recording.locate(arrays),
        recorded_as=list(arrays),
        dtype=np.result_type("float32", *(recording.arrays[one].dtype for one in arrays)).name,
        shape=(dim,),
        first=recording.first_row,
        parts=parts if len(arrays) > 1 else {},
        content_hash=_hash_of(map(recording.values, arrays)),
    )
    return _as_described(recording, stream)


def _hash_of(arrays: Iterable[NDArray[Any]]) -> str:
    return digest([(one.dtype.str, one.shape, _content(one)) for one in arrays])


def _content(values: NDArray[Any]) -> object:
    return values.tolist() if values.dtype == object else xxh3_128_hexdigest(values.tobytes())


def _column(recording: ArrayRecording, name: str, array: str) -> Stream:
    stored = recording.arrays[array]
    stream = Stream(
        name=name,
        data=recording.locate([array]),
        recorded_as=[array],
        dtype="float32" if stored.dtype == "float16" else stored.dtype,
        shape=stored.shape or (1,),
        first=recording.first_row,
        side="observation" if array.startswith("observation/") else None,
    )
    if array in recording.layout.with_action:
        stream = replace(stream, side="action")
    if stored.dtype == "string":
        stream = replace(stream, kind="text")
    elif len(stored.shape) > 1:
        stream = replace(stream, kind="tensor")
    return _as_described(recording, stream)


def _as_described(recording: ArrayRecording, stream: Stream) -> Stream:
    """With what an export has said of it, unless it has been changed since."""
    array, *others = stream.recorded_as
    described = recording.description.arrays.get(array) if recording.description else None
    if others or not described or described.shape != stream.shape:
        return stream
    stream = replace(stream, names=described.names, parts=described.parts)
    if described.name != stream.name:
        return stream
    return replace(
        stream,
        kind=described.kind,
        control=described.control,
        absolute_parts=described.absolute_parts,
    )
