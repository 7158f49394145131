"""What all episodes of a dataset share. A set takes it from the table's manifest."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from robo_assets.core.findings import Finding
from robo_assets.core.names import printable
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.lerobot.info import DatasetInfo
from robo_assets.formats.lerobot.keys import BOOKKEEPING, Columns
from robo_assets.formats.lerobot.lists import other_text_keys
from robo_assets.sources.lerobot.columns import declared_vector
from robo_assets.sources.lerobot.discovery import other_entries
from robo_assets.sources.lerobot.license import dataset_license
from robo_assets.sources.lerobot.modality import (
    MODALITY_FILE,
    Modality,
    read_modality,
    with_relative_slices,
)
from robo_assets.storage import exists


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
    episode_files: Iterable[str],
    findings: list[Finding],
) -> Description:
    """`episode_files` are the rows and videos that its episodes name, by their paths in it."""
    names = {column: vector.names for column, vector in declared.vectors.items() if vector.names}
    names[STATE] = declared_vector(declared, columns.state).names
    names[ACTION] = declared_vector(declared, columns.action).names
    modality = read_modality(dataset, findings)
    unknown = [f"{key} of info.json" for key in declared.other_keys]
    unknown += other_text_keys(dataset, declared)
    in_use = {name.partition("/")[0] for name in episode_files}  # templates may name any folder
    unknown += [printable(one) for one in other_entries(dataset) if one.rstrip("/") not in in_use]
    reasons = dict.fromkeys(unknown, left_out.OUTSIDE_EPISODES)
    if not modality and exists(dataset / MODALITY_FILE):
        reasons[MODALITY_FILE] = left_out.DAMAGED
    return Description(
        names=names,
        camera_features=[*declared.videos, *declared.images],
        column_features=[key for key in declared.vectors if key not in BOOKKEEPING],
        license=dataset_license(dataset),
        modality=with_relative_slices(modality, declared),
        tools=declared.tools,
        left_out=reasons,
    )
