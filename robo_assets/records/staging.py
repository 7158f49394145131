"""Where a build works before it publishes, and what it leaves for the next to resume."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.errors import TransientError
from robo_assets.core.home import Home
from robo_assets.core.manifest import StoredFile, UnitRecord
from robo_assets.core.names import human_bytes
from robo_assets.core.old_names import present_name
from robo_assets.records import atomic_io
from robo_assets.records.disk_space import files_below
from robo_assets.storage.file_hash import hash_file
from robo_assets.storage.regular_files import read_regular

_SPARE_BYTES = 16 << 20  # for the manifest, the journal and the catalog
_MARKER = ".v1.json"
_POINTER = "elsewhere.v1.json"
_PREFIX = ".robo-assets-staging-"


def stored(path: Path, *, sync: bool = True) -> StoredFile:
    """Hashes a file that was just written, and makes it durable."""
    content_hash = hash_file(path)
    if sync:
        atomic_io.sync(path, empty_drive_cache=False)  # the commit does that
    status = path.stat()
    return StoredFile(str(path), status.st_size, content_hash, status.st_mtime_ns)


def _nearest(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.lexists(folder))


class _StagingPointer(msgspec.Struct):
    """Leads from the records to a staging folder that stands among the outputs."""

    folder: str
    keep_empty: bool  # the user named it


def _inside(home: Home, group: str) -> Path:
    return home.records / "staging" / group


def _beside(home: Home, group: str, folder: Path) -> Path:
    # Two homes may share an output folder; each has a records folder, and so an inode, of its own.
    return folder / f"{_PREFIX}{digest(group, home.records.stat().st_ino)[:16]}"


def _read_pointer(home: Home, group: str) -> _StagingPointer | None:
    try:
        return msgspec.json.decode(
            read_regular(_inside(home, group) / _POINTER), type=_StagingPointer
        )
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _root(home: Home, group: str) -> Path:
    pointer = _read_pointer(home, group)
    return _beside(home, group, home.absolute(pointer.folder)) if pointer else _inside(home, group)


def leftovers(home: Home) -> list[str]:
    """The groups that have a staging folder."""
    return [path.name for path in (home.records / "staging").glob("*") if path.is_dir()]


def asset_of(group: str) -> str:
    return present_name(group.rpartition("-")[0])


def files(home: Home, group: str) -> Iterator[str]:
    for folder in {_root(home, group), _inside(home, group)}:
        yield from files_below(folder)


def discard(home: Home, group: str, *, keep_finished_units: bool = False) -> None:
    """The caller holds the group's lock, and no unfinished commit needs its files."""
    root, pointer = _root(home, group), _read_pointer(home, group)
    if keep_finished_units and (root / "units").is_dir() and Staging(root).keep_only_finished():
        return
    if pointer:
        if not atomic_io.remove_tree(root):
            return  # the pointer stays, so that a later build finds what is left
        if not pointer.keep_empty:
            atomic_io.remove_if_empty(root.parent)
    remove(_inside(home, group))


def require_folder(folder: Path) -> Path:
    """The nearest folder that exists at or above `folder`."""
    nearest = _nearest(folder)
    if not nearest.is_dir():
        raise TransientError(
            "output_unreachable",
            nearest,
            "Outputs go here, but it is a file or a link that leads nowhere.",
            "Mount what it points to, or move it away.",
        )
    return nearest


def require_space(needed_bytes: int, folder: Path) -> None:
    free = shutil.disk_usage(require_folder(folder)).free
    if needed_bytes + _SPARE_BYTES > free:
        raise TransientError(
            "disk_full",
            folder,
            f"The build needs about {human_bytes(needed_bytes + _SPARE_BYTES)}, and this disk "
            f"has {human_bytes(free)} free.",
            "Free some space, or point `out` at another disk.",
        )


def _device_and_group(status: os.stat_result) -> tuple[int, int | None]:
    return status.st_dev, status.st_gid if status.st_mode & stat.S_ISGID else None


@dataclass(frozen=True)
class Staging:
    """One lock holder's work folder, on the file system of its outputs."""

    root: Path

    @classmethod
    def open(cls, home: Home, group: str, folder: Path, *, keep_empty: bool = True) -> "Staging":
        """Among the home's records, unless files made there would differ in disk or group."""
        inside = _inside(home, group)
        is_near = _device_and_group(require_folder(folder).stat()) == _device_and_group(
            home.records.stat()
        )
        root = inside if is_near else _beside(home, group, folder)
        if root != _root(home, group):
            discard(home, group)
            if not is_near:
                pointer = msgspec.json.encode(_StagingPointer(home.relative(folder), keep_empty))
                atomic_io.write_atomically(inside / _POINTER, pointer)
            else:
                (inside / _POINTER).unlink(missing_ok=True)
        (root / "units").mkdir(parents=True, exist_ok=True)
        return cls(root)

    def new_path(self) -> Path:
        """Never an earlier attempt's: a worker of a killed build may still write there."""
        return self.root / "units" / uuid.uuid4().hex

    def new_folder(self) -> Path:
        (folder := self.new_path()).mkdir()
        return folder

    def mark_finished(self, unit_key: str, record: UnitRecord) -> None:
        """Not synced: a marker that a power cut tears only costs its unit."""
        marker = self._marker(unit_key)
        files = {
            name: msgspec.structs.replace(file, path=os.path.relpath(file.path, marker.parent))
            for name, file in record.files.items()
        }
        marker.write_bytes(msgspec.json.encode(msgspec.structs.replace(record, files=files)))

    def _marker(self, unit_key: str) -> Path:
        return self.root / "units" / f"{unit_key}{_MARKER}"

    def resume(self, unit_keys: set[str]) -> dict[str, UnitRecord]:
        """Those of the units that an interrupted build finished. All else is cleared away."""
        units = self.root / "units"
        present = set(os.listdir(units))
        finished = {}
        for key in unit_keys if present else ():
            marker = self._marker(key)
            if marker.name in present and (record := _finished(marker)):
                finished[key] = record
                present.discard(marker.name)
                present -= {Path(file.path).parent.name for file in record.files.values()}
        for name in present:
            remove(units / name)
        return finished

    def keep_only_finished(self) -> bool:
        """Clears half-made files away after a failure, and says whether anything is left."""
        markers = (self.root / "units").glob(f"*{_MARKER}")
        return bool(self.resume({marker.name.removesuffix(_MARKER) for marker in markers}))


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _finished(marker: Path) -> UnitRecord | None:
    with suppress(OSError, msgspec.DecodeError):
        record = msgspec.json.decode(read_regular(marker), type=UnitRecord)
        files = {
            name: msgspec.structs.replace(file, path=str(marker.parent / file.path))
            for name, file in record.files.items()
        }
        if all(is_as_written(Path(file.path), file) for file in files.values()):
            return msgspec.structs.replace(record, files=files)
    return None


def is_as_written(path: Path, file: StoredFile) -> bool:
    status = path.stat()
    return (status.st_size, status.st_mtime_ns) == (file.bytes, file.mtime_ns)
