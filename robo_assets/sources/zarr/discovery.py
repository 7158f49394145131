"""Finds the stores below the raw folder, and the files of each."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.recipe import Scope
from robo_assets.core.uris import is_top
from robo_assets.formats.zarr.files import EPISODE_ENDS, METADATA_FILES, zip_holds_replay_buffer
from robo_assets.sources.zarr.settings import ZarrSettings
from robo_assets.storage import exists, is_file
from robo_assets.storage.listing import FolderListing, list_folder, walk
from robo_assets.table.mapped_files import walk_roots

VIDEOS = "videos"

_RECORDED = "replay_buffer.zarr"  # as Diffusion Policy's recorder names it
# Its trainer keeps a copy of a recording, with resized pictures, under a hash of its config.
_CACHE = re.compile(r"[0-9a-f]{32}\.zarr\.zip")
_HIDDEN = [name for name in METADATA_FILES if name.startswith(".")]


def store_names(scope: Scope[ZarrSettings]) -> list[str]:
    """Their paths below `raw`."""
    return scope.once("zarr stores", lambda: _find(scope))


def store_files(store: Path) -> tuple[list[str], bool]:
    """With those of the videos beside it. Also says whether a copy is still under way."""
    if list_folder(store).problem:
        return [str(store)], False
    files: list[str] = []
    is_arriving = False
    for root in filter(None, (store, videos_beside(store))):
        for folder, listing in walk(root):
            if listing.problem:
                raise BadInput.of(listing.problem)
            hidden = (name for name in _HIDDEN if exists(folder / name))
            names = [*hidden, *listing.files, *listing.broken]
            files += (os.path.join(folder, name) for name in names)
            is_arriving |= listing.arriving
    return files, is_arriving


def videos_beside(store: Path) -> Path | None:
    """The folder with a folder of videos for each episode, if it can only be this store's."""
    folder = store.with_name(VIDEOS)
    if is_top(store) or is_file(store) or not any(map(str.isdecimal, list_folder(folder).folders)):
        return None
    stores = [name for name in list_folder(store.parent).folders if name.endswith(".zarr")]
    return folder if store.name == _RECORDED or stores == [store.name] else None


def _find(scope: Scope[ZarrSettings]) -> list[str]:
    stores = [root for root in scope.roots(scope.settings.only) if is_file(root) and _is_zip(root)]
    for folder, listing in walk_roots(scope, _is_store):
        stores += [folder] if _is_store(folder, listing) else _zips_in(folder, listing)
    return sorted({os.path.relpath(store, scope.raw) for store in stores})


def _is_store(folder: Path, listing: FolderListing) -> bool:
    """Also one that is half copied, which must fail aloud and not just be passed over."""
    marks = [EPISODE_ENDS] * ("meta" in listing.folders)
    marks += ["data/.zgroup", "data/zarr.json"] * ("data" in listing.folders)
    is_named = folder.suffix == ".zarr" and not listing.problem
    return is_named or any(exists(folder / mark) for mark in marks)


def _zips_in(folder: Path, listing: FolderListing) -> Iterator[Path]:
    for name in (*listing.files, *listing.broken):
        is_cache = _RECORDED in listing.folders and _CACHE.fullmatch(name)
        if not is_cache and _is_zip(folder / name):
            yield folder / name


def _is_zip(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith(".zarr.zip"):
        return True
    return name.endswith(".zip") and is_file(path) and zip_holds_replay_buffer(str(path))
