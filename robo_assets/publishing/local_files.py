"""The files of an export's folder that are sent, and those that are not."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import xxhash

from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.manifest import StoredFile
from robo_assets.core.names import printable, some
from robo_assets.publishing.finding import BuiltExport
from robo_assets.publishing.record import OWN_PREFIX, SentFile
from robo_assets.storage.file_hash import hash_file
from robo_assets.storage.listing import is_system_file


@dataclass(frozen=True)
class LocalDataset:
    export: BuiltExport
    files: dict[str, SentFile]  # by name
    included: frozenset[str]  # the names that the user gave
    not_sent: list[str]  # what else the folder holds. A folder's name ends with a slash

    def blocks(self, name: str, block_bytes: int) -> Iterator[bytes]:
        """Raises in place of the last, if this is not the recorded content."""
        expected, hasher = self.files[name], xxhash.xxh3_128()
        with open(self.export.root / name, "rb") as file:
            for start in range(0, expected.bytes or 1, block_bytes):
                hasher.update(block := file.read(block_bytes))
                if start + block_bytes >= expected.bytes and hasher.hexdigest() != expected.hash:
                    home = shlex.quote(str(self.export.home.root))
                    raise RoboAssetsError(
                        f"{self.export.root / name}: It is damaged, or has just been changed. Run "
                        f"`robo-assets verify --home {home}`, and {self.export.build_command}."
                    )
                yield block


def local_dataset(export: BuiltExport, include: Sequence[str]) -> LocalDataset:
    included = frozenset(_included_name(export, given) for given in include)
    files, changed = {}, []
    for name, output in export.outputs.items():
        if name in included or _is_intact(export.root / name, output.file):
            files[name] = SentFile(output.file.bytes, output.file.hash)
        else:
            changed.append(name)
    if changed:
        edited = [name for name in changed if (export.root / name).is_file()]
        raise RoboAssetsError(
            f"{export.root}: Changed or deleted since the export: {some(changed)}. To write it "
            f"again, run {export.build_command}."
            + (f" To send it as it is, pass {include_flags(edited[:3])}." if edited else "")
        )
    for name in sorted(included):
        path = export.root / name
        size, content = path.stat().st_size, hash_file(path)
        if name not in files or files[name].hash != content:
            files[name] = SentFile(size, content, is_users=True)
    return LocalDataset(export, files, included, sorted(_others(export, files)))


def include_flags(names: Iterable[str]) -> str:
    return " ".join(f"--include {shlex.quote(name)}" for name in names)


def _is_intact(path: Path, file: StoredFile) -> bool:
    """As a build judges it. What is sent is hashed anyway."""
    if not path.is_file() or (status := path.stat()).st_size != file.bytes:
        return False
    return status.st_mtime_ns == file.mtime_ns or hash_file(path) == file.hash


def _included_name(export: BuiltExport, given: str) -> str:
    name = os.path.relpath(export.root / given, export.root)
    parts = PurePosixPath(name).parts
    if ".." in parts or not (export.root / name).is_file():
        raise UsageError(f"{export.root} has no file {given}. Name each file by its path in there.")
    is_reserved = name.startswith(OWN_PREFIX) or {export.home.records.name, ".git"} & set(parts)
    if is_reserved or printable(name) != name:
        raise UsageError(
            f"{printable(name)}: Records and names that are not UTF-8 are never sent. Leave it out."
        )
    return name


def _others(export: BuiltExport, sent: dict[str, SentFile]) -> Iterator[str]:
    inner = {os.path.dirname(name) for name in sent}
    folders = {"", *inner, *(str(above) for one in inner for above in PurePosixPath(one).parents)}
    for folder in folders - {"."}:
        for entry in list(os.scandir(export.root / folder)):
            name = os.path.join(folder, entry.name)
            is_known = name in sent or name in folders or name == export.home.records.name
            if not (is_known or is_system_file(entry.name)):
                yield printable(name) + "/" * entry.is_dir()
