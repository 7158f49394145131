"""The asset `bag_episodes`: a partition for each folder of bags, a unit for each bag."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import printable
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.episode.record import with_folder_task
from robo_assets.records.summaries import outline
from robo_assets.sources.bags.definitions import definitions
from robo_assets.sources.bags.discovery import Bag, BagFolder, folders, is_closed
from robo_assets.sources.bags.settings import BagMapping, BagRequest, BagSettings, TaskRule
from robo_assets.table.file_table import Checked
from robo_assets.table.inspection import Inspection, Suggestion
from robo_assets.table.mapped_files import MappedFiles, name_of
from robo_assets.table.mapping import mapping_of

BagScope = Scope[BagSettings]


class BagEpisodes(MappedFiles[BagSettings]):
    asset = "bag_episodes"
    description = "Each episode of a folder's ROS bags and MCAP files, aligned and checked."
    version = 2
    partitioned_by = "folder"
    table = "bags"

    def partitions(self, scope: BagScope, upstream: Upstream) -> Sequence[str]:
        return list(folders(scope))

    def recordings(self, scope: BagScope, name: str) -> Iterable[Path]:
        return folders(scope).get(name, BagFolder()).bags

    def recognised(self, scope: BagScope) -> Iterable[Path]:
        for name, folder in folders(scope).items():
            yield from folder.bags or [scope.raw / name]
            yield from (file for bag in folder.bags.values() for file in bag.files)

    def inputs(self, scope: BagScope, name: str, previous: Manifest | None) -> Sequence[InputFiles]:
        folder = folders(scope).get(name, BagFolder())
        if folder.problem and not previous:
            raise BadInput.of(folder.problem)
        known = {record.id for record in outline(previous).inputs} if previous else set()
        return [_source(scope, bag, known) for bag in folder.bags.values()]

    def context(self, scope: BagScope, name: str) -> Mapping[str, Any]:
        return {**super().context(scope, name), "the .msg files": digest(definitions(scope))}

    def options(self, scope: BagScope, raw: Input) -> BagRequest:
        """Without the mere labels, so that naming a task reads no bag again."""
        request = _request(scope, _bag_at(scope, raw.path))
        task = request.mapping.task if request.mapping.task_topic else None
        mapping = replace(request.mapping, task=task, robot_type=None, license=None, pairing=None)
        return replace(request, mapping=mapping)

    def check(self, path: Path, options: BagRequest) -> Iterable[Checked | Finding]:
        from robo_assets.sources.bags.checking import check_bag

        return check_bag(path, options)

    def inspect(self, scope: BagScope, name: str) -> Iterator[Inspection]:
        from robo_assets.sources.bags.inspecting import inspect_bag

        draft: Mapping[str, Suggestion] = {}
        for path, bag in folders(scope)[name].bags.items():
            own = name_of(scope, path)
            found = inspect_bag(path, own, _request(scope, bag), draft)
            draft = found.draft if found.episode else draft
            yield self.placed_inspection(scope, found, _pattern(scope, own))

    def placed(self, request: Request[BagSettings], raw: Input, checked: Checked) -> Checked:
        name = name_of(request.scope, raw.path)
        mapping = mapping_of(request.scope.settings.files, name, BagMapping)
        labels = mapping if isinstance(mapping.task, str) else replace(mapping, task=None)
        dataset = self.task_name(request, raw)
        if checked.episode and mapping.task == TaskRule(folder=True):
            folder = printable(raw.path.parent.name)
            checked = replace(checked, episode=with_folder_task(checked.episode, folder))
        pattern = _pattern(request.scope, name)
        return self.with_mapping(request.scope, checked, labels, dataset, pattern)


def _source(scope: BagScope, bag: Bag, known: set[str]) -> InputFiles:
    episode_id = scope.episode_id(os.path.relpath(bag.path, scope.raw))
    files = tuple(map(str, filter(None, (*bag.files, bag.metadata_file))))
    # Sensors wait only for a new one, so no other needs to be opened.
    return InputFiles(episode_id, bag.path, files, complete=episode_id in known or is_closed(bag))


def _bag_at(scope: BagScope, path: Path) -> Bag:
    def by_path() -> dict[Path, Bag]:
        return {own: bag for folder in folders(scope).values() for own, bag in folder.bags.items()}

    return scope.once("bags by path", by_path)[path]


def _request(scope: BagScope, bag: Bag) -> BagRequest:
    return BagRequest(
        mapping_of(scope.settings.files, name_of(scope, bag.path), BagMapping),
        [os.path.relpath(file, bag.path) for file in bag.files],
        bag.metadata_file.name if bag.metadata_file else None,
        definitions(scope),
    )


def _pattern(scope: BagScope, name: str) -> str:
    """A glob for the bags beside this one."""
    is_only_folder = len(folders(scope)) == 1
    return "*" if is_only_folder else os.path.join(glob.escape(os.path.dirname(name)), "*")
