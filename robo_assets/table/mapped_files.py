"""An episode table of files that lie in folders, with a mapping for each under `files`."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from msgspec import field
from msgspec.structs import replace

from robo_assets.core.findings import Finding, warning
from robo_assets.core.inputs import Input
from robo_assets.core.names import printable
from robo_assets.core.recipe import Request, Scope
from robo_assets.core.settings import Names, Only, Settings, require_below_raw
from robo_assets.storage import is_file
from robo_assets.storage.listing import FolderListing, walk
from robo_assets.table.file_table import Checked, FileTable
from robo_assets.table.inspection import Inspection
from robo_assets.table.mapping import (
    ITS_TABLE,
    FileMapping,
    config_place,
    matching_patterns,
    require_camera_names,
    with_given_facts,
)


class MappedSettings(Settings, frozen=True, kw_only=True):
    files: Mapping[str, FileMapping] = field(default_factory=dict)  # each source has its own keys
    only: Only = field(default_factory=list)
    names: Names = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_below_raw(self.only)
        require_camera_names(self.files.values())


M = TypeVar("M", bound=MappedSettings)


class MappedFiles(FileTable[M]):
    """Its partitions are the folders, by their paths below `raw`, which is "." itself."""

    table: ClassVar[str]  # in the config

    @abstractmethod
    def recordings(self, scope: Scope[M], name: str) -> Iterable[Path]:
        """Those of one folder. It has none if it is no partition."""

    def is_superseded(self, scope: Scope[M], name: str) -> bool:
        """A folder of which `only` names single files is still there."""
        only = scope.settings.only
        is_gone = bool(only) and name not in self.partitions(scope, {})
        return is_gone and scope.is_narrowed_away(only, name)

    def context(self, scope: Scope[M], name: str) -> Mapping[str, Any]:
        used = self._patterns(scope, [name])
        return {
            "`files` in the config": [
                item for item in scope.settings.files.items() if item[0] in used
            ],
            "the list of globs that match nothing": self._unmatched(scope, name),
        }

    def remarks(self, request: Request[M]) -> Sequence[Finding]:
        scope = request.scope
        table = f"{self.table}.variants.{scope.variant}" if scope.variant else self.table
        return [
            warning(
                "glob_unmatched",
                scope.home.config_file,
                f"In [{table}.files], {pattern!r} matches no file.",
                "Write it as a path below the raw folder, in which * stands for anything.",
            )
            for pattern in self._unmatched(scope, request.name)
        ]

    def task_name(self, request: Request[M], raw: Input) -> str:
        scope = request.scope
        return printable(scope.raw.name if request.name == "." else scope.named(request.name))

    def with_mapping(
        self, scope: Scope[M], checked: Checked, mapping: FileMapping, dataset: str, pattern: str
    ) -> Checked:
        """For `placed`. Its remedies name `pattern` as the key of `files` to add to."""
        place = config_place(scope, self.table, pattern)
        facts, findings = checked.facts | {"dataset": dataset}, _at(place, checked.findings)
        if not (episode := checked.episode) or not episode.streams:
            return replace(checked, facts=facts, findings=findings)
        episode = with_given_facts(episode, mapping, place)
        facts |= {"assumed": sorted(episode.conventions), "robot_type": episode.robot_type}
        return replace(checked, episode=episode, facts=facts, findings=findings)

    def placed_inspection(self, scope: Scope[M], found: Inspection, pattern: str) -> Inspection:
        place = config_place(scope, self.table, pattern)
        return replace(found, pattern=pattern, findings=_at(place, found.findings))

    def _patterns(self, scope: Scope[M], folders: Iterable[str]) -> set[str]:
        files = scope.settings.files
        paths = (path for folder in folders if files for path in self.recordings(scope, folder))
        return {one for path in paths for one in matching_patterns(files, name_of(scope, path))}

    def _unmatched(self, scope: Scope[M], name: str) -> list[str]:
        """The first partition tells of them for all. In a home, `only` omits files on purpose."""
        is_narrowed = scope.settings.only and not scope.home.embedded
        folders = scope.once(f"{self.table} partitions", lambda: self.partitions(scope, {}))
        if is_narrowed or name not in folders[:1]:
            return []
        used = self._patterns(scope, folders)
        return [pattern for pattern in scope.settings.files if pattern not in used]


def walk_roots(
    scope: Scope[M], stop: Callable[[Path, FolderListing], bool] = lambda folder, listing: False
) -> Iterator[tuple[Path, FolderListing]]:
    """The folders in which to look for recordings. A file that `only` names is none."""
    for root in scope.roots(scope.settings.only):
        yield from () if is_file(root) else walk(root, stop)


def name_of(scope: Scope[Any], path: Path) -> str:
    """As ids and the config's `files` have it."""
    return scope.named(os.path.relpath(path, scope.raw))


def _at(place: str, findings: Sequence[Finding]) -> list[Finding]:
    return [replace(one, remedy=one.remedy.replace(ITS_TABLE, place)) for one in findings]
