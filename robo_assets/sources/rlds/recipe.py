"""The asset `rlds_episodes`: a partition for each dataset, a unit for each shard."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.episode.record import Episode
from robo_assets.formats.lerobot.keys import SOURCE_SPLIT, TRAIN
from robo_assets.formats.rlds.features import FEATURES_FILE
from robo_assets.formats.rlds.info import INFO_FILE, METADATA_FILE, Shard
from robo_assets.formats.rlds.keys import EPISODE_METADATA, SOURCE_EPISODE
from robo_assets.sources.rlds.discovery import Dataset, dataset_at, dataset_names
from robo_assets.sources.rlds.open_x import with_suggestions
from robo_assets.sources.rlds.request import ShardRequest
from robo_assets.sources.rlds.settings import RldsMapping, RldsSettings
from robo_assets.storage import is_file
from robo_assets.storage.listing import list_folder
from robo_assets.table.file_table import Checked
from robo_assets.table.inspection import Inspection
from robo_assets.table.mapped_files import MappedFiles
from robo_assets.table.mapping import mapping_of

RldsScope = Scope[RldsSettings]


class RldsEpisodes(MappedFiles[RldsSettings]):
    asset = "rlds_episodes"
    description = "Each episode of an RLDS dataset, such as one of Open X's, checked."
    version = 1
    partitioned_by = "dataset"
    table = "rlds"

    def partitions(self, scope: RldsScope, upstream: Upstream) -> Sequence[str]:
        return dataset_names(scope)

    def recordings(self, scope: RldsScope, name: str) -> Iterable[Path]:
        return [scope.raw / name] if name in dataset_names(scope) else []

    def recognised(self, scope: RldsScope) -> Iterable[Path]:
        return (scope.raw / name for name in dataset_names(scope))

    def inputs(self, scope: RldsScope, name: str, previous: Manifest | None) -> list[InputFiles]:
        if name not in dataset_names(scope):
            return []
        shards = dataset_at(scope, name).shards.items()
        return [_source(scope, Path(path), shard) for path, shard in shards if shard.episodes]

    def context(self, scope: RldsScope, name: str) -> Mapping[str, Any]:
        declared = None
        if name in dataset_names(scope):
            dataset = dataset_at(scope, name)
            declared = digest(dataset.info, dataset.features, dataset.description)
            declared = digest(declared, _unlisted_shards(scope.raw / name, dataset))
        files = f"{INFO_FILE}, {FEATURES_FILE} or {METADATA_FILE}"
        return {**super().context(scope, name), files: declared}

    def remarks(self, request: Request[RldsSettings]) -> Sequence[Finding]:
        folder, dataset = request.scope.raw / request.name, dataset_at(request.scope, request.name)
        cause = f"{INFO_FILE} does not list this shard, so it is not read."
        remedy = f"Check that {INFO_FILE} belongs to it, or move it away."
        unlisted = [
            warning("rlds_metadata", folder / name, cause, remedy)
            for name in _unlisted_shards(folder, dataset)
        ]
        return [*super().remarks(request), *unlisted]

    def options(self, scope: RldsScope, raw: Input) -> ShardRequest:
        request = _request(scope, _dataset_name(scope, raw.path), raw.path)
        return replace(request, mapping=request.mapping.without_labels())

    def check(self, path: Path, options: ShardRequest) -> Iterable[Checked | Finding]:
        from robo_assets.sources.rlds.checking import check_shard

        return check_shard(path, options)

    def inspect(self, scope: RldsScope, name: str) -> Iterator[Inspection]:
        from robo_assets.sources.rlds.checking import inspect_shard

        dataset, sources = dataset_at(scope, name), self.inputs(scope, name, None)
        count = sum(len(shard.episodes) for shard in dataset.shards.values())
        missing = [source.problem for source in sources if source.problem]
        found = Inspection(scope.named(name), count, None, findings=missing)
        if first := next((source.path for source in sources if not source.problem), None):
            shard = dataset.shards[str(first)]
            found = replace(found, first_part=f"{shard.split}#{shard.episodes.start}")
            found = inspect_shard(first, _request(scope, name, first), found)
            if found.episode:
                found = replace(found, episode=_in_dataset(scope, name, shard, found.episode))
        yield self.placed_inspection(scope, found, glob.escape(scope.named(name)))

    def exported_from(self, scope: RldsScope, name: str, episode: Episode) -> str | None:
        from robo_assets.formats.rlds.episode_record import EpisodeRecord
        from robo_assets.readers.rlds import RldsSteps

        features = {feature.key: feature for feature in dataset_at(scope, name).features}
        if not (feature := features.get(EPISODE_METADATA + SOURCE_EPISODE)):
            return None
        stream = episode.streams[0]
        return str(EpisodeRecord(stream.path, stream.options(RldsSteps).offset).field(feature))

    def listed_parts(self, scope: RldsScope, raw: Input) -> Sequence[str]:
        return list(map(str, range(self.options(scope, raw).episodes)))

    def part_id(self, request: Request[RldsSettings], raw: Input, part: str) -> str:
        return request.scope.episode_id(os.path.normpath(f"{request.name}/{part}"))

    def placed(self, request: Request[RldsSettings], raw: Input, checked: Checked) -> Checked:
        scope, name = request.scope, request.name
        if checked.part:
            shard = dataset_at(scope, name).shards[str(raw.path)]
            number = shard.episodes[int(checked.part)]
            checked = replace(
                checked,
                episode=_in_dataset(scope, name, shard, checked.episode or Episode()),
                facts=checked.facts | {"episode_index": number},
                part=f"{shard.split}#{number}",
            )
        dataset, pattern = self.task_name(request, raw), glob.escape(scope.named(name))
        return self.with_mapping(scope, checked, _mapping(scope, name), dataset, pattern)


def _mapping(scope: RldsScope, name: str) -> RldsMapping:
    def find() -> RldsMapping:
        return mapping_of(scope.settings.files, scope.named(name), RldsMapping)

    return scope.once(f"rlds mapping {name}", find)


def _dataset_name(scope: RldsScope, shard: Path) -> str:
    above = (os.path.relpath(folder, scope.raw) for folder in shard.parents)
    return next(name for name in above if name in dataset_names(scope))


def _request(scope: RldsScope, name: str, shard: Path) -> ShardRequest:
    dataset = dataset_at(scope, name)
    episodes = len(dataset.shards[str(shard)].episodes)
    return ShardRequest(episodes, dataset.features, dataset.description, _mapping(scope, name))


def _source(scope: RldsScope, path: Path, shard: Shard) -> InputFiles:
    shard_id = scope.episode_id(os.path.relpath(path, scope.raw))
    if is_file(path):
        return InputFiles(shard_id, path, (str(path),))
    first, last = shard.episodes[0], shard.episodes[-1]
    cause = f"This shard is missing, and with it episodes {first:,} to {last:,} of {shard.split}."
    problem = error("shard_missing", path, cause, "Copy or download it.")
    return InputFiles(shard_id, path, (), complete=False, problem=problem)


def _unlisted_shards(folder: Path, dataset: Dataset) -> list[str]:
    names = (name for name in list_folder(folder).files if ".tfrecord" in name)
    return [name for name in names if str(folder / name) not in dataset.shards]


def _in_dataset(scope: RldsScope, name: str, shard: Shard, episode: Episode) -> Episode:
    """With what only the dataset's JSON files and its name say."""
    info = dataset_at(scope, name).info
    has_other_splits = any(split.name != TRAIN for split in info.splits)
    episode = replace(
        episode,
        split=shard.split,
        metadata=episode.metadata | ({SOURCE_SPLIT: shard.split} if has_other_splits else {}),
        license=episode.license or " ".join(info.redistribution_info.license.split()) or None,
    )
    if dataset_at(scope, name).description:
        return episode
    names = [info.name, *reversed((scope.raw / name).parts[-3:])]
    return with_suggestions(episode, names, _mapping(scope, name))
