"""A set's `pad_to`. Candidates stay unpadded for the checks, and members are padded."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Conversion, Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Feature
from robo_assets.sets.joints import names_as_read
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.transforms.slices import absolute_places, slices_by_kind

# lerobot would make a policy's input of any `observation*`, and an output of any `action*`.
MASKS = {STATE: "mask.state", ACTION: "mask.action"}


def plan_padding(
    candidates: Sequence[Candidate], width: int | None, folder: Path, remedies: Remedies
) -> None:
    if not width:
        return
    pairs = ((one, signal) for one in candidates for signal in one.episode.vectors.values())
    owner, widest = max(pairs, key=lambda pair: pair[1].dim or 0)
    if (dim := widest.dim or 0) > width:
        cause = (
            f"The {widest.name} of {owner.row.episode_id} has {dim:,} joints, so it cannot be "
            f"padded to {width:,}."
        )
        remedy = f"Choose fewer `joints`, or pad to at least that many: {remedies.pad_to(dim)}."
        raise BadInput("transform_invalid", folder, cause, remedy)
    for candidate in candidates:
        if taken := sorted(candidate.episode.signals.keys() & MASKS.values()):
            cause = (
                f"{candidate.row.episode_id} has a column {taken[0]}, and `pad_to` needs that name."
            )
            raise BadInput("transform_invalid", folder, cause, "Name that column in `ignore`.")
        sentences = (_described(signal, width) for signal in candidate.episode.vectors.values())
        candidate.episode, candidate.pad_to = candidate.episode.noting(*sentences), width


def _described(signal: Stream, width: int) -> str:
    """With the names, since robots that differ in them share none in an export."""
    names = f" ({', '.join(names)})" if (names := names_as_read(signal)) else ""
    return (
        f"The {signal.name} is padded with zeros from {signal.dim} joints{names} to {width}. "
        f"{MASKS[signal.name]} is true for the real ones."
    )


def padded(episode: Episode, width: int | None) -> Episode:
    for signal in episode.vectors.values() if width else ():
        conversion = signal.conversion or Conversion()
        conversion = replace(conversion, recorded_dim=signal.recorded_dim, padded_to=width)
        episode = episode.with_signal(replace(signal, shape=(width,), conversion=conversion))
    return episode


def unpadded(episode: Episode) -> Episode:
    for signal in episode.vectors.values():
        if signal.conversion and signal.conversion.padded_to:
            conversion = replace(signal.conversion, padded_to=0)
            real = replace(signal, shape=(signal.real_dim,), conversion=conversion)
            episode = episode.with_signal(real)
    return episode


def mask_rows(episode: Episode, steps: int) -> dict[str, NDArray[np.bool_]]:
    """There are none in a set without padding."""
    return {
        MASKS[name]: np.tile(np.arange(signal.dim or 0) < (signal.real_dim or 0), (steps, 1))
        for name, signal in episode.vectors.items()
        if signal.conversion and signal.conversion.padded_to
    }


def padded_features(robots: Sequence[Mapping[str, Feature]], width: int) -> dict[str, Feature]:
    """The set's state, action and masks, from the state and action of each shape of robot."""
    features = {name: _padded([own[name] for own in robots], width) for name in robots[0]}
    return features | {MASKS[name]: Feature("bool", width) for name in features}


def _padded(features: Sequence[Feature], width: int) -> Feature:
    """It says only what is true of every robot."""
    widest = max(features, key=lambda feature: feature.dim)
    names = []
    if widest.names and all(list(one.names) == list(widest.names[: one.dim]) for one in features):
        names = [*widest.names, *(f"padding_{place}" for place in range(widest.dim, width))]
    control: Any = widest.control
    if any(one.control != control for one in features):
        control = "unknown"
    dtype = np.result_type(*(one.dtype for one in features)).name
    joined = Feature(dtype, width, names, control=control)
    absolute = absolute_places(widest)
    if any(absolute_places(one) != absolute & set(range(one.dim)) for one in features):
        return replace(joined, control="unknown")  # one's gripper is where another has a delta
    if all(one.parts == widest.parts for one in features):
        return replace(joined, parts=widest.parts, absolute_parts=widest.absolute_parts)
    if absolute:
        parts, absolute_parts = slices_by_kind({}, widest.dim, absolute)
        return replace(joined, parts=parts, absolute_parts=absolute_parts)
    return joined
