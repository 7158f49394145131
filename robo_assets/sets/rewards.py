"""The columns and the notes that a set needs where a row carries several steps' rewards."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.core.findings import Finding, info
from robo_assets.sets.index import Feature, Member
from robo_assets.sets.reward_values import (
    TRUNCATED,
    combination,
    is_left_alone,
    marks_truncation,
)

_WORDS: dict[np.ufunc, str] = {
    np.add: "the sum",
    np.maximum: "the largest",
    np.minimum: "the smallest",
    np.multiply: "the product",
}


def with_room_for_rewards(
    features: Mapping[str, Feature], members: Sequence[Member], *, trims_idle: bool, splits: bool
) -> dict[str, Feature]:
    """Sums need a type that holds them, and a cut needs a column that tells of it."""
    widened = dict(features)
    if trims_idle or any(member.joins_steps for member in members):
        for name, feature in features.items():
            if combination(name) is np.add and feature.dtype != "string":
                widened[name] = replace(feature, dtype=np.zeros(1, feature.dtype).sum().dtype.name)
    is_cut = (splits or any(member.truncated for member in members)) and any(
        map(combination, features)
    )
    if is_cut and not any(map(marks_truncation, features)):
        widened[TRUNCATED] = Feature("bool", 1)
    return widened


def reward_notes(
    folder: Path, features: Mapping[str, Feature], members: Sequence[Member], *, trims_idle: bool
) -> Iterator[Finding]:
    if (trims_idle or any(member.joins_steps for member in members)) and (
        sentence := how_joined(features)
    ):
        yield info("steps_joined", folder, sentence)


def how_joined(features: Mapping[str, Feature]) -> str:
    numbers = [name for name, feature in features.items() if feature.dtype != "string"]
    parts = [f"{_WORDS[combine]} of {name}" for name in numbers if (combine := combination(name))]
    parts += [f"only its own step's {name}" for name in numbers if is_left_alone(name)]
    return f"A row that stands for several steps has {', '.join(parts)}." if parts else ""
