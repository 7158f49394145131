"""The recordings at some paths, as `read`, `diff` and `inspect` find them: with no records."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.unrecognised import unrecognised
from robo_assets.config.exporting import GivenConfig, episode_table, source_scopes
from robo_assets.config.loading import load_config
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.recipe import Scope
from robo_assets.pipelines import PIPELINES
from robo_assets.table.source import EpisodeTable


class _NoHome(Home):
    """It has no records, and remedies speak as for an export's folder."""

    @property
    def embedded(self) -> bool:
        return True


class FoundPartition(NamedTuple):
    source: str  # its table in the config
    table: EpisodeTable[Any]
    scope: Scope[Any]
    name: str


def find_partitions(paths: Sequence[Path], config: GivenConfig | None) -> list[FoundPartition]:
    """Raises UsageError for a wrong setting, and BadInput for a path without recordings."""
    with tempfile.TemporaryDirectory() as nowhere:
        scopes = source_scopes(_NoHome(Path(nowhere)), paths, config)
    tables = {one.name: episode_table(one) for one in PIPELINES if one.name in scopes}
    return [
        FoundPartition(source, table, scopes[source], name)
        for source, table in tables.items()
        for name in table.partitions(scopes[source], {})
    ]


def unread_files(partitions: Sequence[FoundPartition]) -> list[Finding]:
    """What lies among the recordings and no source reads, as an export would tell of it."""
    variants: dict[str, Any] = {pipeline.name: {} for pipeline in PIPELINES}
    variants |= {one.source: {"": one.scope.settings} for one in partitions}
    with tempfile.TemporaryDirectory() as nowhere:
        config = replace(load_config(_NoHome(Path(nowhere))), variants=variants)
        return list(unrecognised(Inventory(config), ()))
