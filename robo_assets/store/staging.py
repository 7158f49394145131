"""Where a build works before it publishes, and what it leaves for the next to resume."""

import os
import shutil
import stat
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from robo_assets.core.digest import digest, hash_file
from robo_assets.core.errors import TransientError
from robo_assets.core.home import Home
from robo_assets.core.manifest import StoredFile, UnitRecord
from robo_assets.core.names import human_bytes
from robo_assets.store import durable

_SPARE_BYTES = 16 << 20  # for the manifest, the journal and the catalog
_MARKER = ".v1.json"
_PREFIX = ".robo-assets-staging-"


def stored(path: Path) -> StoredFile:
    """Hashes a file that was just written, and makes it durable."""
    content_hash = hash_file(path)
    durable.sync(path)
    status = path.stat()
    return StoredFile(str(path), status.st_size, content_hash, status.st_mtime_ns)


def _nearest(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.lexists(folder))


def _places(home: Home, group: str, folder: Path) -> tuple[Path, Path]:
    # Two homes may share an output folder; each has a records folder, and so an inode, of its own.
    beside = f"{_PREFIX}{digest(group, home.records.stat().st_ino)[:16]}"
    return home.records / "staging" / group, folder / beside


def leftovers(home: Home, group: str, folder: Path) -> list[Path]:
    if not home.records.is_dir():
        return []
    return [place for place in _places(home, group, folder) if os.path.isdir(place)]


def _kin(status: os.stat_result) -> tuple[int, int | None]:
    return status.st_dev, status.st_gid if status.st_mode & stat.S_ISGID else None


@dataclass(frozen=True)
class Staging:
    """One lock holder's work folder, on the file system of its outputs."""

    root: Path

    @classmethod
    def open(cls, home: Home, group: str, folder: Path) -> "Staging":
        """Among the home's records, unless files made there would differ in disk or group."""
        inside, beside = _places(home, group, folder)
        target = _nearest(folder)
        if not target.is_dir():
            raise TransientError(
                "output_unreachable",
                target,
                "Outputs go here, but it is a file or a link that leads nowhere.",
                "Mount what it points to, or move it away.",
            )
        staging = cls(inside if _kin(target.stat()) == _kin(home.records.stat()) else beside)
        (staging.root / "units").mkdir(parents=True, exist_ok=True)
        return staging

    def require_space(self, needed_bytes: int, folder: Path) -> None:
        free = shutil.disk_usage(self.root).free
        if needed_bytes + _SPARE_BYTES > free:
            raise TransientError(
                "disk_full",
                folder,
                f"The build needs about {human_bytes(needed_bytes + _SPARE_BYTES)}, and this disk "
                f"has {human_bytes(free)} free.",
                "Free some space, or point `out` at another disk.",
            )

    def new_folder(self) -> Path:
        """Never an earlier attempt's: a worker of a killed build may still write there."""
        folder = self.root / "units" / uuid.uuid4().hex
        folder.mkdir()
        return folder

    def marker(self, unit_key: str) -> Path:
        return self.root / "units" / f"{unit_key}{_MARKER}"

    def resume(self, unit_keys: set[str]) -> dict[str, UnitRecord]:
        """Those of the units that an interrupted build finished. All else is cleared away."""
        units = self.root / "units"
        present = set(os.listdir(units))
        finished = {}
        for key in unit_keys if present else ():
            marker = self.marker(key)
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


def write_marker(marker: Path, record: UnitRecord) -> None:
    """Not synced: a marker that a power cut tears only costs its unit."""
    files = {
        name: msgspec.structs.replace(file, path=os.path.relpath(file.path, marker.parent))
        for name, file in record.files.items()
    }
    marker.write_bytes(msgspec.json.encode(msgspec.structs.replace(record, files=files)))


def _finished(marker: Path) -> UnitRecord | None:
    with suppress(OSError, msgspec.DecodeError):
        record = msgspec.json.decode(marker.read_bytes(), type=UnitRecord)
        files = {
            name: msgspec.structs.replace(file, path=str(marker.parent / file.path))
            for name, file in record.files.items()
        }
        if all(_is_as_written(file) for file in files.values()):
            return msgspec.structs.replace(record, files=files)
    return None


def _is_as_written(file: StoredFile) -> bool:
    status = os.stat(file.path)
    return (status.st_size, status.st_mtime_ns) == (file.bytes, file.mtime_ns)
