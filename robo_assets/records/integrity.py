"""Whether published files still hold what was written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from robo_assets.core.home import Home
from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import FORMAT_VERSION, Manifest, StoredFile
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.hashing import HashBudget, Hasher
from robo_assets.records.locks import lock
from robo_assets.records.summaries import outline


class _Damage(msgspec.Struct):
    """Files whose bytes changed under the same size and mtime. A rewrite voids the entry."""

    format_version: int
    files: set[tuple[str, int]]  # path, mtime_ns


def _damaged(home: Home) -> set[tuple[str, int]]:
    try:
        return manifests.read(home.records / "damaged.json", _Damage).files
    except FileNotFoundError:
        return set()


def mark_damaged(home: Home, files: Iterable[StoredFile]) -> None:
    """Keeps later builds from trusting these files as they are now."""
    with lock(home, "damaged"):
        marks = _damaged(home)
        for file in files:
            with suppress(FileNotFoundError):
                marks.add((file.path, home.absolute(file.path).stat().st_mtime_ns))
        content = msgspec.json.encode(_Damage(FORMAT_VERSION, marks))
        write_atomically(home.records / "damaged.json", content)


def owned_files(manifest: Manifest | None) -> Iterator[StoredFile]:
    """The outputs, then the unit files that are kept for the next build."""
    if manifest:
        files = outline(manifest)
        yield from (*files.outputs, *files.unit_files)


def intact_files(
    home: Home, manifest: Manifest, budget: HashBudget | None = None
) -> dict[str, StoredFile]:
    """The manifest's files that are as written, by recorded path, with their present mtime."""
    damaged = _damaged(home)
    intact: dict[str, StoredFile] = {}
    touched: dict[str, StoredFile] = {}
    for file in {file.path: file for file in owned_files(manifest)}.values():
        path = os.path.join(home.root, file.path)
        try:
            status = os.stat(path)
        except OSError:
            continue
        if status.st_size != file.bytes or (file.path, status.st_mtime_ns) in damaged:
            continue
        if status.st_mtime_ns == file.mtime_ns:
            intact[file.path] = file
        else:
            touched[path] = file
    if touched:
        hasher = Hasher(home, manifest.asset, manifest.partition_key, "out", budget)
        for path, read in hasher.files(touched).items():
            if isinstance(read, RawFile) and read.hash == (file := touched[path]).hash:
                intact[file.path] = replace(file, mtime_ns=read.stamp.mtime_ns)
    return intact
