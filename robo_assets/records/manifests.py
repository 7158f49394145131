"""Where manifests and failed attempts are kept, and how they are read.

    manifests/<asset>/<slot>/<sequence>-<materialization id>.json.gz    the last is current
    manifests/<asset>/<slot>/<hash>.parquet                             a shard that they list
    setbacks/<asset>/<slot>.json                                        a failed attempt

A slot is a hash of the partition key, since a key may be any text of any length. Records that
were begun under an asset's old name stay in that folder, and are read under its present name.
"""

import gzip
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.inputs import Stamp
from robo_assets.core.manifest import FORMAT_VERSION, FailedAttempt, Manifest
from robo_assets.core.old_names import present_name, record_path, stored_names
from robo_assets.records import version_1
from robo_assets.records.atomic_io import write_atomically
from robo_assets.storage import stamp_of
from robo_assets.storage.regular_files import read_regular

T = TypeVar("T")
_in_memory: WeakValueDictionary[tuple[str, Stamp], Manifest] = WeakValueDictionary()
_SUFFIX = ".json.gz"
_REBUILD = "Restore it from a backup, or delete it and run `robo-assets build --replace`."
_GZIP = b"\x1f\x8b"  # a staged manifest has no suffix to tell by


class _Versioned(msgspec.Struct):
    format_version: int


class _Child(msgspec.Struct):
    parents: list[str] = []


class _Dated(msgspec.Struct):
    finished_at: str


class Entry(NamedTuple):
    """A stored manifest, known by its name alone."""

    file: str  # making each a Path would take longer than listing them all
    materialization_id: str
    is_last: bool  # of its partition

    @property
    def path(self) -> Path:
        return Path(self.file)


def slot(partition_key: str) -> str:
    return digest(partition_key)[:20]


def encode(record: object) -> bytes:
    return gzip.compress(msgspec.json.encode(record), compresslevel=1, mtime=0)


def read(
    path: Path,
    kind: type[T],
    upgrade: Callable[[Any], Any] | None = None,
    *,
    if_damaged: str = _REBUILD,
) -> T:
    """Reads a versioned record. `kind` may be a struct with only the fields that are needed.

    `upgrade` turns the JSON of an earlier version into that of this one.
    """
    content = read_regular(path)
    try:
        text = gzip.decompress(content) if content.startswith(_GZIP) else content
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise RoboAssetsError(
                f"{path} has format version {version}, and this robo-assets reads up to "
                f"{FORMAT_VERSION}. Upgrade robo-assets."
            )
        if upgrade and version < FORMAT_VERSION:
            return msgspec.convert(upgrade(msgspec.json.decode(text)), kind)
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, gzip.BadGzipFile, zlib.error, EOFError) as cause:
        raise RoboAssetsError(f"{path} is damaged ({cause}). {if_damaged}") from None


def read_manifest(path: Path) -> Manifest:
    """All who hold one share it, as a large home's manifests are most of a command's memory."""
    key = str(path), stamp_of(path)
    if (manifest := _in_memory.get(key)) is None:
        manifest = read(path, Manifest)
        if manifest.format_version == 1:
            manifest = version_1.upgraded(manifest)
        manifest = _in_memory[key] = with_shards_in(path.parent, manifest)
    return manifest


def with_shards_in(folder: Path, manifest: Manifest) -> Manifest:
    shards = [replace(shard, path=f"{folder}/{shard.file_name}") for shard in manifest.shards]
    return replace(manifest, shards=shards)


def as_stored(manifest: Manifest) -> Manifest:
    """Its shards are found beside it, wherever it is moved or copied."""
    return replace(manifest, shards=[replace(shard, path="") for shard in manifest.shards])


def encode_manifest(manifest: Manifest) -> bytes:
    return encode(as_stored(manifest))


def finished_at(path: Path) -> str:
    return read(path, _Dated).finished_at


def _names(folder: Path | str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def file_names(folder: Path | str) -> list[str]:
    return [name for name in _names(folder) if name.endswith(_SUFFIX)]


def id_in(file_name: str) -> str:
    return file_name.removesuffix(_SUFFIX).rpartition(".")[2].partition("-")[2]


def _entries_in(folder: Path | str) -> list[Entry]:
    names = file_names(folder)
    return [Entry(f"{folder}/{name}", id_in(name), name == names[-1]) for name in names]


def folder_of(home: Home, asset: str, partition_key: str) -> Path:
    return record_path(home.records / "manifests", asset, slot(partition_key))


def history(home: Home, asset: str, partition_key: str) -> list[Entry]:
    """One partition's manifests, oldest first."""
    return _entries_in(folder_of(home, asset, partition_key))


def assets(home: Home) -> list[str]:
    """Those that were ever built."""
    return sorted({present_name(name) for name in _names(home.records / "manifests")})


def entries(home: Home, asset: str | None = None) -> Iterator[Entry]:
    """Every manifest ever written, of one asset or of all."""
    root = home.records / "manifests"
    for name in [asset] if asset else assets(home):
        above = [f"{root}/{stored}" for stored in reversed(stored_names(name))]
        folders = {one: f"{folder}/{one}" for folder in above for one in _names(folder)}
        for partition in sorted(folders):  # under the old name if it is there, as in `folder_of`
            yield from _entries_in(folders[partition])


def current(home: Home, asset: str, partition_key: str) -> Manifest | None:
    stored = history(home, asset, partition_key)
    manifest = read_manifest(stored[-1].path) if stored else None
    return None if manifest is None or manifest.retired else manifest


def all_current(home: Home, asset: str | None = None) -> Iterator[Manifest]:
    for entry in entries(home, asset):
        if entry.is_last and not (manifest := read_manifest(entry.path)).retired:
            yield manifest


def with_ancestors(home: Home, materialization_ids: Iterable[str]) -> list[Entry]:
    """These builds and all that they were built from, as far as the home has them."""
    unseen = {entry.materialization_id: entry for entry in entries(home)}
    found, pending = [], list(materialization_ids)
    while pending:
        if entry := unseen.pop(pending.pop(), None):
            found.append(entry)
            pending += read(entry.path, _Child).parents
    return sorted(found)


def next_path(home: Home, manifest: Manifest) -> Path:
    """Where `manifest` becomes its partition's current one. The caller holds its lock."""
    stored = history(home, manifest.asset, manifest.partition_key)
    sequence = int(stored[-1].path.name.partition("-")[0]) + 1 if stored else 0
    folder = folder_of(home, manifest.asset, manifest.partition_key)
    return folder / f"{sequence:08d}-{manifest.materialization_id}{_SUFFIX}"


def failed_attempt_path(home: Home, asset: str, partition_key: str) -> Path:
    return record_path(home.records / "setbacks", asset, f"{slot(partition_key)}.json")


def failed_attempt_paths(home: Home, asset: str | None = None) -> list[Path]:
    root, names = home.records / "setbacks", stored_names(asset) if asset else ["*"]
    return sorted(path for name in names for path in root.glob(f"{name}/[!.]*.json"))


def read_failed_attempt(path: Path) -> FailedAttempt | None:
    try:
        attempt = read(path, FailedAttempt)
    except FileNotFoundError:
        return None
    return replace(attempt, asset=present_name(attempt.asset))


def write_failed_attempt(home: Home, failed_attempt: FailedAttempt) -> None:
    path = failed_attempt_path(home, failed_attempt.asset, failed_attempt.partition_key)
    write_atomically(path, msgspec.json.encode(failed_attempt))
