"""What all episodes of a dataset share. A set takes it from the table's manifest."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from robo_assets.core.findings import Finding
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.lerobot.info import DatasetInfo
from robo_assets.formats.lerobot.keys import BOOKKEEPING, Columns
from robo_assets.sources.lerobot.columns import declared_vector
from robo_assets.sources.lerobot.license import dataset_license
from robo_assets.sources.lerobot.modality import MODALITY_FILE, Modality, read_modality

# An export writes its own of these.
_KNOWN_FILES = ("info.", "episodes", "tasks.", "subtasks.", "stats.", "relative_stats.")


class Description(Struct, frozen=True):
    names: dict[str, tuple[str, ...]] = {}  # of each signal's dimensions
    camera_features: list[str] = []
    column_features: list[str] = []
    license: str | None = None
    only_keyframes_checked: bool = False
    modality: Modality = {}
    tools: list[Any] = []
    left_out: dict[str, str] = {}


def describe(
    dataset: Path,
    declared: DatasetInfo,
    columns: Columns,
    files: Iterable[str],
    findings: list[Finding],
) -> Description:
    """`files` are the dataset's, by their paths in it."""
    names = {column: vector.names for column, vector in declared.vectors.items() if vector.names}
    names[STATE] = declared_vector(declared, columns.state).names
    names[ACTION] = declared_vector(declared, columns.action).names
    modality = read_modality(dataset, findings)
    unknown = [f"{key} of info.json" for key in declared.other_keys]
    reasons = dict.fromkeys(unknown, left_out.OUTSIDE_EPISODES)
    for name in files:
        if name == MODALITY_FILE:
            reasons |= {} if modality else {name: left_out.DAMAGED}
        elif name.startswith("meta/") and not name.removeprefix("meta/").startswith(_KNOWN_FILES):
            reasons[name] = left_out.OUTSIDE_EPISODES
    return Description(
        names=names,
        camera_features=[*declared.videos, *declared.images],
        column_features=[key for key in declared.vectors if key not in BOOKKEEPING],
        license=dataset_license(dataset),
        modality=modality,
        tools=declared.tools,
        left_out=reasons,
    )
