"""Freezing outputs, so that a training run reads a dataset that cannot change under it."""

import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from robo_assets.catalog import snapshot_records
from robo_assets.catalog.snapshot_records import RECORD_NAME, FrozenFile, Snapshot
from robo_assets.core.digest import hash_file
from robo_assets.core.errors import RoboAssetsError, UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest, StoredFile
from robo_assets.store import atomic_io, journal, manifests
from robo_assets.store.integrity import intact_files
from robo_assets.store.locks import lock

Method = Literal["reflink", "hard link", "copy"]

_NAME = re.compile(r"\w[\w.+@-]{0,59}")
_WORK_FOLDER = ".robo-assets-unfinished"


def create_snapshot(
    home: Home,
    name: str,
    assets: Collection[str],
    default_folder: Callable[[Manifest], Path],
    *,
    partition_keys: Collection[str] = (),
    copy: bool = False,
) -> Counter[Method]:
    """Returns how many bytes were frozen in each way. It appears whole or not at all.

    `default_folder` is where a partition's files would lie below `out/` with no config.
    """
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a snapshot. Use up to 60 letters, digits and . _ + @ -, "
            "starting with a letter or a digit."
        )
    folder = home.snapshots / name
    journal.recover(home)
    with _work_folder(home) as work:
        if os.path.lexists(folder):
            raise UsageError(f"{folder} exists, and snapshots never change. Choose another name.")
        frozen: dict[str, FrozenFile] = {}
        methods: Counter[Method] = Counter()
        with ExitStack() as locks:
            for asset in sorted(set(assets)):
                locks.enter_context(journal.commit_lock(home, asset))
            for manifest in _chosen(home, assets, partition_keys):
                for file, place in _places(home, manifest, default_folder):
                    if place in frozen or place == RECORD_NAME:
                        raise RoboAssetsError(
                            f"{file.path} and another file would both be {place} in the snapshot. "
                            "Freeze their assets or partitions in separate snapshots."
                        )
                    methods[_freeze(home, file, work / place, copy)] += file.bytes
                    frozen[place] = FrozenFile(
                        place, file.path, manifest.materialization_id, file.bytes, file.hash
                    )
        record = Snapshot(
            created_at=datetime.now(UTC).isoformat(),
            home=os.path.relpath(home.root.resolve(), folder.resolve()),
            files=list(frozen.values()),
        )
        atomic_io.write_atomically(work / RECORD_NAME, msgspec.json.encode(record))
        _protect(work / RECORD_NAME)
        for inner, _, _ in os.walk(work):
            atomic_io.sync(Path(inner))
            _protect(Path(inner))
        os.rename(work, folder)
        atomic_io.sync(home.snapshots)
    return methods


def delete_snapshot(home: Home, name: str) -> None:
    folder = home.snapshots / name
    record = read_snapshot(home, name)
    if folder.is_symlink():
        raise RoboAssetsError(f"{folder} is a link. Delete it, and its target, yourself.")
    if strays := strays_in(folder, {file.path for file in record.files}):
        raise RoboAssetsError(
            f"{strays[0]} is not part of the snapshot, so nothing was deleted. Move it away."
        )
    with _work_folder(home) as work:
        folder.chmod(folder.stat().st_mode | stat.S_IWUSR)  # only its owner gets past this
        os.rename(folder, work)


def read_snapshot(home: Home, name: str) -> Snapshot:
    known = {path.parent.name: path for path in snapshot_records.paths(home)}
    if name not in known:
        raise UsageError(f"There is no snapshot {name!r}. {did_you_mean(name, known)}")
    return snapshot_records.read(known[name])


def strays_in(folder: Path, frozen: Collection[str]) -> list[Path]:
    """Files in a snapshot's folder that its record does not name."""
    paths = (Path(inner, name) for inner, _, names in os.walk(folder) for name in names)
    return sorted(
        path
        for path in paths
        if (below := str(path.relative_to(folder))) not in frozen and below != RECORD_NAME
    )


@contextmanager
def _work_folder(home: Home) -> Iterator[Path]:
    """A hidden name for a snapshot that is coming or going. What a crash left there is removed."""
    work = home.snapshots / _WORK_FOLDER
    try:
        with lock(home, "snapshots"):
            _remove(work)
            try:
                yield work
            finally:
                _remove(work)
    except OSError as cause:
        raise RoboAssetsError(
            f"{cause.filename2 or cause.filename or home.snapshots}: {cause.strerror}. "
            "Check the permissions and the free space there."
        ) from None


def _remove(folder: Path) -> None:
    if folder.exists():
        for inner, _, _ in os.walk(folder):
            os.chmod(inner, stat.S_IRWXU)
        shutil.rmtree(folder)


def _chosen(home: Home, assets: Collection[str], keys: Collection[str]) -> Sequence[Manifest]:
    if unfinished := sorted({asset for asset, _ in journal.pending(home)}.intersection(assets)):
        raise RoboAssetsError(
            f"A commit of {unfinished[0]} was interrupted. Run `robo-assets build` first."
        )
    built = [
        manifest for asset in sorted(set(assets)) for manifest in manifests.all_current(home, asset)
    ]
    known = {manifest.partition_key for manifest in built}
    if not built:
        raise RoboAssetsError("There is nothing to freeze yet. Run `robo-assets build` first.")
    if unknown := sorted(set(keys) - known):
        raise UsageError(f"No partition {unknown[0]!r} is built. {did_you_mean(unknown[0], known)}")
    return [manifest for manifest in built if not keys or manifest.partition_key in keys]


def _places(
    home: Home, manifest: Manifest, default_folder: Callable[[Manifest], Path]
) -> Iterator[tuple[StoredFile, str]]:
    """Each output, with its path below the snapshot's folder."""
    intact = intact_files(home, manifest)
    folder = Path(manifest.fingerprint.folder)
    inside = folder.relative_to("out") if folder.is_relative_to("out") else default_folder(manifest)
    for output in manifest.files:
        if output.file.path not in intact:
            raise _damaged(output.file)
        yield (
            output.file,
            str(inside / home.absolute(output.file.path).relative_to(home.root / folder)),
        )


def _damaged(file: StoredFile) -> RoboAssetsError:
    return RoboAssetsError(
        f"{file.path} is missing, or is not what was built. Run `robo-assets verify` and "
        "`robo-assets build`, then try again."
    )


def _freeze(home: Home, file: StoredFile, target: Path, copy: bool) -> Method:
    source = home.absolute(file.path)
    target.parent.mkdir(parents=True, exist_ok=True)
    method: Method = "copy"
    if not copy and atomic_io.reflink(source, target):
        method = "reflink"
    elif not copy and _hard_link(source, target):
        return "hard link"
    else:
        shutil.copyfile(source, target)
        if hash_file(target) != file.hash:
            raise _damaged(file)
    status = source.stat()
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    atomic_io.sync(target)
    _protect(target)
    return method


def _hard_link(source: Path, target: Path) -> bool:
    """The output becomes read-only too. Builds replace files, and never write into one."""
    try:
        os.link(source, target)
        _protect(target)
    except OSError:  # another disk, or another account's file
        target.unlink(missing_ok=True)
        return False
    return True


def _protect(path: Path) -> None:
    if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o222:
        path.chmod(mode & ~0o222)
