"""Finding the HDF5 files below the raw folder, by the folder that holds them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.recipe import Scope
from robo_assets.sources.hdf5.settings import Hdf5Settings
from robo_assets.storage import exists, is_file
from robo_assets.storage.files import check_file
from robo_assets.storage.listing import list_folder, walk

_SUFFIXES = (".hdf5", ".h5")
_MANISKILL_KEYS = re.compile(rb'"env_info"|"elapsed_steps"')


@dataclass
class FileFolder:
    files: dict[Path, None] = field(default_factory=dict)
    problem: Finding | None = None  # why it could not be listed


def folders(scope: Scope[Hdf5Settings]) -> dict[str, FileFolder]:
    """By their paths below `raw`, which is "." itself."""
    return scope.once("hdf5 folders", lambda: _find(scope))


def below_raw(scope: Scope[Hdf5Settings], path: Path) -> str:
    return os.path.relpath(path, scope.raw)


def description_beside(path: Path) -> Path | None:
    """The JSON file in which ManiSkill describes this file's episodes, if there is one."""
    beside = path.with_suffix(".json")
    with suppress(BadInput, OSError):
        if exists(beside) and _MANISKILL_KEYS.search(check_file(beside)):
            return beside
    return None


def _is_hdf5(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _find(scope: Scope[Hdf5Settings]) -> dict[str, FileFolder]:
    found: dict[str, FileFolder] = {}

    def at(folder: Path) -> FileFolder:
        return found.setdefault(below_raw(scope, folder), FileFolder())

    for root in scope.roots(scope.settings.only):
        if root != scope.raw and _is_hdf5(root.name) and list_folder(root).problem:
            at(root.parent).files[root] = None
            continue
        for folder, listing in () if is_file(root) else walk(root):
            if names := sorted(filter(_is_hdf5, listing.files + listing.broken)):
                at(folder).files |= dict.fromkeys(folder / name for name in names)
            elif listing.problem and folder != scope.raw:
                at(folder).problem = listing.problem
    return dict(sorted(found.items()))
