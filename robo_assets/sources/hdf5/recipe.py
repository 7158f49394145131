"""The asset `hdf5_episodes`: a partition for each folder, a unit for each file."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import printable
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.sources.hdf5.discovery import (
    FileFolder,
    below_raw,
    description_beside,
    folders,
)
from robo_assets.sources.hdf5.settings import FileSettings, Hdf5Settings
from robo_assets.storage import file_status
from robo_assets.storage.listing import unreadable
from robo_assets.table.file_table import Checked
from robo_assets.table.inspection import Inspection
from robo_assets.table.mapped_files import MappedFiles, name_of

Hdf5Scope = Scope[Hdf5Settings]


class Hdf5Episodes(MappedFiles[Hdf5Settings]):
    asset = "hdf5_episodes"
    description = "Each episode of a folder's HDF5 files, such as robomimic's or ALOHA's, checked."
    version = 8
    partitioned_by = "folder"
    table = "hdf5"
    uses = ("asset_folders",)

    def partitions(self, scope: Hdf5Scope, upstream: Upstream) -> Sequence[str]:
        return list(folders(scope))

    def recognised(self, scope: Hdf5Scope) -> Iterable[Path]:
        for name, folder in folders(scope).items():
            yield from folder.files or [scope.raw / name]
            yield from filter(None, map(description_beside, folder.files))

    def recordings(self, scope: Hdf5Scope, name: str) -> Iterable[Path]:
        return folders(scope).get(name, FileFolder()).files

    def inputs(
        self, scope: Hdf5Scope, name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        folder = folders(scope).get(name, FileFolder())
        if folder.problem and not previous:
            raise BadInput.of(folder.problem)
        return [_source(scope, path) for path in folder.files]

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
            pattern = _pattern(file, has_parts=bool(found.first_part))
            yield self.placed_inspection(scope, found, pattern)

    def together(self, episodes: Sequence[Checked]) -> Sequence[Checked]:
        if not any(checked.facts.get("base_moves") for checked in episodes):
            return episodes
        from robo_assets.sources.hdf5.mobile_base import with_still_bases

        return with_still_bases(episodes)

    def peers(self, request: Request[Hdf5Settings], checked: Checked) -> Sequence[Checked]:
        if checked.facts.get("base_moves") is not False:
            return ()
        return request.scope.once(f"moving base {request.name}", lambda: self._mover(request))

    def _mover(self, request: Request[Hdf5Settings]) -> Sequence[Checked]:
        """The first episode whose base moves. A folder that stands still is not decoded for it."""
        from robo_assets.sources.hdf5.mobile_base import may_move

        results = (
            result
            for raw in request.inputs
            if not raw.problem and may_move(raw.path)
            for piece in self.pieces(request.scope, raw)
            for result in self._checked_here(raw, piece)
        )
        movers = (
            one for one in results if isinstance(one, Checked) and one.facts.get("base_moves")
        )
        return list(islice(movers, 1))

    def placed(self, request: Request[Hdf5Settings], raw: Input, checked: Checked) -> Checked:
        scope, name = request.scope, name_of(request.scope, raw.path)
        # A file of demos is a dataset by itself; ALOHA's are one for each folder.
        dataset = printable(name) if checked.part else self.task_name(request, raw)
        pattern = _pattern(name, has_parts=bool(checked.part))
        return self.with_mapping(scope, checked, scope.settings.of_file(name), dataset, pattern)


def _source(scope: Hdf5Scope, path: Path) -> InputFiles:
    episode_id = scope.episode_id(below_raw(scope, path))
    try:
        status = file_status(path)
    except OSError as cause:
        return InputFiles(episode_id, path, (), problem=unreadable(path, cause))
    if not status.is_regular:
        return InputFiles(episode_id, path, (), problem=unreadable(path, OSError(0, "not a file")))
    files = filter(None, (path, description_beside(path)))
    return InputFiles(episode_id, path, tuple(map(str, files)))


def _pattern(name: str, *, has_parts: bool) -> str:
    """A glob for the file's dataset. At the top, * would match all folders too."""
    if has_parts:
        return glob.escape(name)
    folder, file = os.path.split(name)
    if folder:
        return f"{glob.escape(folder)}/*"
    return "episode_*" if file.startswith("episode_") else glob.escape(file)
