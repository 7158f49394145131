"""Freezing outputs, so that a training run reads a dataset that cannot change under it."""

import os
import re
import stat
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from robo_assets.catalog import snapshot_records
from robo_assets.catalog.freezing import Freezer, Method, damaged, protect
from robo_assets.catalog.snapshot_records import CopiedFile, FrozenFile, Snapshot
from robo_assets.core.errors import RoboAssetsError, UsageError, did_you_mean
from robo_assets.core.home import SNAPSHOT_FILE, Home
from robo_assets.core.manifest import Manifest, StoredFile
from robo_assets.core.uris import is_remote
from robo_assets.records import atomic_io, home_copies, journal, manifests
from robo_assets.records.integrity import intact_files
from robo_assets.records.locks import lock
from robo_assets.storage.file_hash import hash_file
from robo_assets.storage.listing import is_system_file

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
    with_raw: bool = False,
) -> Counter[Method]:
    """Returns how many bytes were frozen in each way. It appears whole or not at all.

    No `assets` are all. `default_folder` is where a partition's files would lie below `out/`
    with no config.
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
        freezer, files = Freezer(home, work, copy=copy), []
        frozen_assets = sorted(set(assets or manifests.assets(home)))
        with ExitStack() as locks:
            for asset in frozen_assets:
                locks.enter_context(journal.commit_lock(home, asset))
            chosen = _chosen(home, frozen_assets, partition_keys)
            for manifest in chosen:
                for file, place in _places(home, manifest, default_folder):
                    freezer.freeze(file.path, file.hash, place)
                    build = manifest.materialization_id
                    files.append(FrozenFile(place, file.path, build, file.bytes, file.hash))
        builds = manifests.with_ancestors(home, (one.materialization_id for one in chosen))
        record = Snapshot(
            created_at=datetime.now(UTC).isoformat(),
            home=os.path.relpath(home.root.resolve(), folder.resolve()),
            files=files,
            assets=sorted(set(assets)),
            partition_keys=sorted(set(partition_keys)),
            lineage=list(_take_lineage(home, Freezer(home, work, copy=copy), builds)),
            recordings=list(_take_recordings(home, freezer, chosen, builds)) if with_raw else [],
        )
        atomic_io.write_atomically(work / SNAPSHOT_FILE, msgspec.json.encode(record))
        protect(work / SNAPSHOT_FILE)
        for inner, _, _ in os.walk(work):
            atomic_io.sync(Path(inner))
            protect(Path(inner))
        os.rename(work, folder)
        atomic_io.sync(home.snapshots)
    return freezer.bytes_by_method


def _take_lineage(
    home: Home, freezer: Freezer, builds: Sequence[manifests.Entry]
) -> Iterator[CopiedFile]:
    for entry in builds:
        place, content_hash = snapshot_records.place_of_manifest(entry), hash_file(entry.path)
        freezer.freeze(home.relative(entry.path), content_hash, place)
        yield CopiedFile(place, entry.path.stat().st_size, content_hash)
    listed = (manifests.read_manifest(entry.path).shards for entry in builds)
    for shard in {shard.hash: shard for shards in listed for shard in shards}.values():
        shard.require_intact()
        place = snapshot_records.place_of_shard(shard)
        freezer.freeze(home.relative(shard.path), shard.hash, place)
        yield CopiedFile(place, os.path.getsize(shard.path), shard.hash)


def _take_recordings(
    home: Home, freezer: Freezer, chosen: Sequence[Manifest], builds: Sequence[manifests.Entry]
) -> Iterator[CopiedFile]:
    """The raw files behind the outputs, as the builds read them."""
    outputs = (output for manifest in chosen for output in manifest.files)
    origins = {origin.path for output in outputs for origin in output.origins}
    inputs = (source for entry in builds for source in manifests.read_manifest(entry.path).inputs)
    read = {file for source in inputs for file in source.files}
    taken: dict[str, str] = {}
    for path, size, content_hash in sorted(read):
        if path in origins or os.path.dirname(path) in origins:
            if is_remote(home.absolute(path)):
                raise UsageError(
                    f"{path}: A snapshot takes only recordings from this machine along. Leave out "
                    "--with-raw, and keep them by the bucket's versioning, or by a Hub revision."
                )
            if path in taken or not home.absolute(path).is_file():  # two builds saw two contents
                raise damaged(path)
            taken[path] = snapshot_records.place_of_recording(path)
            freezer.freeze(path, content_hash, taken[path], is_raw=True)
            yield CopiedFile(taken[path], size, content_hash)


def delete_snapshot(home: Home, name: str) -> None:
    folder = home.snapshots / name
    record = read_snapshot(home, name)
    if folder.is_symlink():
        raise RoboAssetsError(f"{folder} is a link. Delete it, and its target, yourself.")
    if home_copies.is_originals_folder(home, home.snapshots):
        raise RoboAssetsError(
            f"{folder.resolve()} lies among the snapshots of the home that this one is a copy of. "
            "Delete it from there."
        )
    if strays := strays_in(folder, record):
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


def strays_in(folder: Path, record: Snapshot) -> list[Path]:
    """Files in a snapshot's folder that its record does not name."""
    known = {SNAPSHOT_FILE, *(file.path for file in record.contents)}
    paths = (Path(inner, name) for inner, _, names in os.walk(folder) for name in names)
    return sorted(
        path
        for path in paths
        if str(path.relative_to(folder)) not in known and not is_system_file(path.name)
    )


def unfinished(home: Home) -> list[Path]:
    """What a crash left of a snapshot, or what NFS kept of a deleted one while it was open."""
    if home_copies.is_originals_folder(home, home.snapshots):  # it may be at work there
        return []
    return sorted(home.snapshots.glob(f"{_WORK_FOLDER}*"))


def remove_unfinished(home: Home) -> None:
    """The caller holds the lock `snapshots`."""
    for folder in unfinished(home):
        _remove(folder)


def _remove(folder: Path) -> None:
    for inner, _, _ in os.walk(folder):
        os.chmod(inner, stat.S_IRWXU)
    atomic_io.remove_tree(folder)


@contextmanager
def _work_folder(home: Home) -> Iterator[Path]:
    """A hidden name for a snapshot that is coming or going."""
    try:
        with lock(home, "snapshots"):
            remove_unfinished(home)
            folder = home.snapshots / f"{_WORK_FOLDER}-{uuid.uuid4().hex[:8]}"
            try:
                yield folder
            finally:
                _remove(folder)
    except OSError as cause:
        raise RoboAssetsError(
            f"{cause.filename2 or cause.filename or home.snapshots}: {cause.strerror}. "
            "Check the permissions and the free space there."
        ) from None


def _chosen(home: Home, assets: Sequence[str], keys: Collection[str]) -> Sequence[Manifest]:
    if interrupted := sorted({asset for asset, _ in journal.pending(home)}.intersection(assets)):
        raise RoboAssetsError(
            f"A commit of {interrupted[0]} was interrupted. Run `robo-assets build` first."
        )
    built = [manifest for asset in assets for manifest in manifests.all_current(home, asset)]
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
            raise damaged(output.file.path)
        yield (
            output.file,
            str(inside / home.absolute(output.file.path).relative_to(home.root / folder)),
        )
