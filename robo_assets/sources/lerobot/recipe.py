"""The asset `lerobot_episodes`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Locator, Stream
from robo_assets.sources.lerobot.discovery import (
    ASSET,
    Dataset,
    collection,
    dataset_source,
    other_entries,
    unmatched_patterns,
)
from robo_assets.sources.lerobot.hub_cache import unfinished_download, without_commit
from robo_assets.sources.lerobot.license import dataset_license
from robo_assets.sources.lerobot.settings import LeRobotSettings
from robo_assets.table.described import Described, unhashed
from robo_assets.table.inspection import Inspection
from robo_assets.table.source import EpisodeTable, identified


class LeRobotEpisodes(EpisodeTable[LeRobotSettings]):
    asset = ASSET
    description = "One row for each episode of a LeRobot dataset, checked against its files."
    version = 6
    partitioned_by = "dataset"
    uses = ("frame_tolerance", "check_frames")
    settles_whole = True

    def partitions(self, scope: Scope[LeRobotSettings], upstream: Upstream) -> Sequence[str]:
        return list(collection(scope).datasets)

    def recognised(self, scope: Scope[LeRobotSettings]) -> Iterable[Path]:
        datasets = (*collection(scope).datasets.values(), *collection(scope).backups.values())
        return [dataset.repository or dataset.folder for dataset in datasets]

    def is_superseded(self, scope: Scope[LeRobotSettings], name: str) -> bool:
        if name in (datasets := collection(scope).datasets):
            return False
        later = (datasets[present] for present in without_commit(name) if present in datasets)
        is_commit = any(not unfinished_download(one.folder, one.repository) for one in later)
        is_aside = name in collection(scope).backups or scope.is_narrowed_away(
            scope.settings.only, name
        )
        return is_commit or is_aside

    def folder(self, scope: Scope[LeRobotSettings], name: str) -> Path:
        out = scope.once("tables", lambda: scope.out(scope.settings.episodes_out, self.asset))
        return out / name

    def inputs(
        self, scope: Scope[LeRobotSettings], name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        dataset = collection(scope).datasets.get(name) or Dataset(scope.raw / name)
        return [dataset_source(scope.episode_id(name), dataset)]

    def lost_files(
        self, scope: Scope[LeRobotSettings], source: Input, gone: Sequence[str], *, changed: bool
    ) -> Sequence[str]:
        from robo_assets.sources.lerobot.placement import still_listed

        return still_listed(source, gone, changed=changed)

    def context(self, scope: Scope[LeRobotSettings], name: str) -> Mapping[str, Any]:
        dataset = collection(scope).datasets.get(name)
        return {
            "the choice of columns": scope.settings.columns_of(scope.named(name)),
            "`files` in the config": scope.settings.of_dataset(scope.named(name)),
            "the list of globs that match nothing": unmatched_patterns(scope, name),
            "the licence": dataset and dataset_license(dataset.folder),
            "its list of further files": dataset and _further_files(scope, dataset.folder),
            "what lies beside it": dataset and [note.cause for note in dataset.notes],
        }

    def plan(self, request: Request[LeRobotSettings]) -> Plan:
        from robo_assets.sources.lerobot.planning import plan_episodes

        return plan_episodes(request, self.asset, self.version)

    def inspect(self, scope: Scope[LeRobotSettings], name: str) -> Iterable[Inspection]:
        from robo_assets.sources.lerobot.inspecting import inspect_dataset

        [source] = self.inputs(scope, name, None)
        return [inspect_dataset(scope, name, source)]

    def read(self, scope: Scope[LeRobotSettings], name: str) -> Iterator[Described | Finding]:
        from robo_assets.sources.lerobot.opened import OpenedDataset
        from robo_assets.sources.lerobot.without_build import each_episode

        inputs = [unhashed(source) for source in self.inputs(scope, name, None)]
        return each_episode(OpenedDataset(Request(scope, name, inputs, {}, {}, None)))

    def exported_from(
        self, scope: Scope[LeRobotSettings], name: str, episode: Episode
    ) -> str | None:
        from robo_assets.formats.lerobot.keys import SOURCE_EPISODE
        from robo_assets.formats.parquet import column_names
        from robo_assets.readers.parquet import ParquetColumns, ParquetReader

        rows = next(one for one in episode.signals.values() if one.data.reader == "parquet")
        if SOURCE_EPISODE not in column_names(rows.path):
            return None
        data = Locator.of(rows.path, ParquetColumns([SOURCE_EPISODE]))
        column = Stream(name=SOURCE_EPISODE, data=data, kind="text", dtype="string", shape=(1,))
        [ids] = ParquetReader().rows([column], rows.position(0), rows.position(0) + 1)
        return str(ids.flat[0])

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        from robo_assets.sources.lerobot import quarantined, version_1

        if manifest and not manifest.shards:
            episode = version_1.stored_episode(home, row, manifest)
        else:
            episode = super().episode(home, row, manifest)
        if episode.broken_cameras or not episode.streams:
            episode = quarantined.with_broken_cameras(episode, home.absolute(row.path), row)
        return identified(episode, row)


def _further_files(scope: Scope[LeRobotSettings], dataset: Path) -> list[str]:
    """Without the folder of our own outputs, or each first build would leave itself stale."""
    out = scope.once("out", lambda: scope.out(scope.settings.out, ""))
    return [name for name in other_entries(dataset) if not out.is_relative_to(dataset / name)]
