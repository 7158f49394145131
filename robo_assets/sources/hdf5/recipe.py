"""The asset `hdf5_episodes`: a partition for each folder, a unit for each file."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import printable
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.sources.hdf5.discovery import (
    FileFolder,
    below_raw,
    description_beside,
    folders,
    name_of,
)
from robo_assets.sources.hdf5.settings import FileSettings, Hdf5Settings
from robo_assets.storage.listing import unreadable
from robo_assets.table.file_table import Checked, FileTable
from robo_assets.table.inspection import Inspection
from robo_assets.table.mapping import ITS_TABLE, config_place, matching_patterns, with_given_facts

Hdf5Scope = Scope[Hdf5Settings]


class Hdf5Episodes(FileTable[Hdf5Settings]):
    asset = "hdf5_episodes"
    description = "Each episode of a folder's HDF5 files, such as robomimic's or ALOHA's, checked."
    version = 7
    partitioned_by = "folder"
    uses = ("asset_folders",)

    def partitions(self, scope: Hdf5Scope, upstream: Upstream) -> Sequence[str]:
        return list(folders(scope))

    def recognised(self, scope: Hdf5Scope) -> Iterable[Path]:
        for name, folder in folders(scope).items():
            yield from folder.files or [scope.raw / name]
            yield from filter(None, map(description_beside, folder.files))

    def is_superseded(self, scope: Hdf5Scope, name: str) -> bool:
        """A folder of which `only` names single files is still there."""
        only = scope.settings.only
        return bool(only) and name not in folders(scope) and scope.is_narrowed_away(only, name)

    def inputs(
        self, scope: Hdf5Scope, name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        folder = folders(scope).get(name, FileFolder())
        if folder.problem and not previous:
            raise BadInput.of(folder.problem)
        return [_source(scope, path) for path in folder.files]

    def context(self, scope: Hdf5Scope, name: str) -> Mapping[str, Any]:
        files = folders(scope).get(name, FileFolder()).files
        used = _patterns(scope, files)
        return {
            "`files` in the config": [
                item for item in scope.settings.files.items() if item[0] in used
            ],
            "the list of globs that match nothing": _unmatched(scope, name),
        }

    def remarks(self, request: Request[Hdf5Settings]) -> Sequence[Finding]:
        return [
            warning(
                "glob_unmatched",
                request.scope.home.config_file,
                f"In [{_table(request.scope)}.files], {pattern!r} matches no file.",
                "Write it as a path below the raw folder, in which * stands for anything.",
            )
            for pattern in _unmatched(request.scope, request.name)
        ]

    def options(self, scope: Hdf5Scope, raw: Input) -> FileSettings:
        """Without the mere labels, so that naming a task reads no file again."""
        settings = scope.settings.of_file(name_of(scope, raw.path))
        return replace(settings, task=None, robot_type=None, license=None, pairing=None)

    def check(self, path: Path, options: FileSettings) -> Iterable[Checked | Finding]:
        from robo_assets.sources.hdf5.checking import check_file

        return check_file(path, options)

    def inspect(self, scope: Hdf5Scope, name: str) -> Iterator[Inspection]:
        from robo_assets.sources.hdf5.inspecting import inspect_file

        for path in folders(scope)[name].files:
            file = name_of(scope, path)
            found = inspect_file(path, file, scope.settings.of_file(file))
            yield replace(found, pattern=_pattern(file, has_parts=bool(found.first_part)))

    def together(self, episodes: Sequence[Checked]) -> Sequence[Checked]:
        if not any(checked.facts.get("base_moves") for checked in episodes):
            return episodes
        from robo_assets.sources.hdf5.mobile_base import with_still_bases

        return with_still_bases(episodes)

    def task_name(self, request: Request[Hdf5Settings], raw: Input) -> str:
        return printable(
            request.scope.raw.name if request.name == "." else request.scope.named(request.name)
        )

    def placed(self, request: Request[Hdf5Settings], raw: Input, checked: Checked) -> Checked:
        scope, name = request.scope, name_of(request.scope, raw.path)
        # A file of demos is a dataset by itself; ALOHA's are one for each folder.
        dataset = printable(name) if checked.part else self.task_name(request, raw)
        facts = checked.facts | {"dataset": dataset}
        place = config_place(scope, "hdf5", _pattern(name, has_parts=bool(checked.part)))
        if not (episode := checked.episode) or not episode.streams:
            findings = [
                replace(finding, remedy=finding.remedy.replace(ITS_TABLE, place))
                for finding in checked.findings
            ]
            return replace(checked, facts=facts, findings=findings)
        episode = with_given_facts(episode, scope.settings.of_file(name), place)
        facts |= {"assumed": sorted(episode.conventions), "robot_type": episode.robot_type}
        return replace(checked, episode=episode, facts=facts)


def _source(scope: Hdf5Scope, path: Path) -> InputFiles:
    episode_id = scope.episode_id(below_raw(scope, path))
    try:
        path.stat()
    except OSError as cause:
        return InputFiles(episode_id, path, (), problem=unreadable(path, cause))
    if not path.is_file():
        return InputFiles(episode_id, path, (), problem=unreadable(path, OSError(0, "not a file")))
    files = filter(None, (path, description_beside(path)))
    return InputFiles(episode_id, path, tuple(map(str, files)))


def _patterns(scope: Hdf5Scope, files: Iterable[Path]) -> set[str]:
    names = (name_of(scope, path) for path in (files if scope.settings.files else ()))
    return {pattern for name in names for pattern in matching_patterns(scope.settings.files, name)}


def _unmatched(scope: Hdf5Scope, name: str) -> list[str]:
    """The first partition tells of them for all. In a home, `only` leaves out files on purpose."""
    is_narrowed = scope.settings.only and not scope.home.embedded
    if is_narrowed or name != next(iter(folders(scope)), None):
        return []
    used = _patterns(scope, (path for folder in folders(scope).values() for path in folder.files))
    return [pattern for pattern in scope.settings.files if pattern not in used]


def _pattern(name: str, *, has_parts: bool) -> str:
    """A glob for the file's dataset. At the top, * would match all folders too."""
    if has_parts:
        return glob.escape(name)
    folder, file = os.path.split(name)
    if folder:
        return f"{glob.escape(folder)}/*"
    return "episode_*" if file.startswith("episode_") else glob.escape(file)


def _table(scope: Hdf5Scope) -> str:
    return f"hdf5.variants.{scope.variant}" if scope.variant else "hdf5"
