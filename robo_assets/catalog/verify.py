"""Reads outputs, snapshots and raw inputs again, and compares them with their recorded hashes."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from robo_assets.catalog import snapshot_records
from robo_assets.catalog.assets import RECIPES
from robo_assets.catalog.findings import untraced_snapshots
from robo_assets.catalog.queries import ask
from robo_assets.catalog.snapshots import strays_in
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.home import SNAPSHOT_FILE, Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import counted, printable
from robo_assets.core.shard import DAMAGED, RESTORE
from robo_assets.core.uris import as_path, is_remote
from robo_assets.records import hashing, integrity, journal, manifests, ownership
from robo_assets.storage.file_hash import hash_file
from robo_assets.storage.listing import list_folder
from robo_assets.storage.regular_files import NotAFile

_READERS = 4
_BUILD = "Run `robo-assets build`."
_CHECK_DISK = "Check its permissions and its disk."

Fault = Literal["missing", "changed"] | OSError


class Problem(NamedTuple):
    owner: str  # "asset [partition]" or "snapshot NAME"
    finding: Finding


class Verifier:
    """Reads each file once, however many outputs and snapshots link to it."""

    def __init__(self, home: Home, on_read: Callable[[int], None] = lambda size: None) -> None:
        self._home, self._on_read = home, on_read
        self._hashes: dict[tuple[int, ...], str] = {}
        self.bytes_read = 0

    @property
    def files_read(self) -> int:
        return len(self._hashes)

    def outputs(self, asset: str, *, raw: bool = True) -> Iterator[Problem]:
        """Also leaves word for the next build of what it must not trust."""
        for manifest in manifests.all_current(self._home, asset):
            findings = list(self._damage(manifest))
            if findings and self._was_replaced(manifest):
                continue  # what was read belongs to a build that ended just now
            if raw:
                findings += self._raw_changes(manifest)
            if findings:
                findings += self._record_damage(manifest, findings)
            yield from (Problem(_owner(manifest), finding) for finding in findings)
        yield from self._strays(asset)
        yield from self._damaged_shards(asset)

    def snapshots(self, catalog: DuckDBPyConnection, *, raw: bool = True) -> Iterator[Problem]:
        # A raw folder's listing would pass over names such as `june.partial`.
        recorded = {path.parent for path in snapshot_records.paths(self._home)}
        listed = (self._home.snapshots / name for name in list_folder(self._home.snapshots).folders)
        for folder in sorted(recorded.union(listed)):
            for finding in self._snapshot(catalog, folder, raw):
                yield Problem(f"snapshot {folder.name}", finding)
        for name, finding in untraced_snapshots(catalog).items():
            yield Problem(f"snapshot {name}", finding)

    def _damaged_shards(self, asset: str) -> Iterator[Problem]:
        """Those of earlier builds too, as the catalog is made from all of them."""
        seen = set()
        for entry in manifests.entries(self._home, asset):
            manifest = manifests.read_manifest(entry.path)
            for shard in manifest.shards:
                if shard.path not in seen and not shard.is_intact:
                    path = self._home.relative(shard.path)
                    yield Problem(_owner(manifest), error("record_damaged", path, DAMAGED, RESTORE))
                seen.add(shard.path)

    def _damage(self, manifest: Manifest) -> Iterator[Finding]:
        expected = {file.path: file.hash for file in integrity.owned_files(manifest)}
        for path, fault in self._faults(expected.items()):
            if fault == "missing":
                yield error("output_missing", path, "It is gone.", _BUILD)
            elif fault == "changed":
                yield error("output_damaged", path, "It is not what was built.", _BUILD)
            else:
                yield _unreadable(path, fault)

    def _raw_changes(self, manifest: Manifest) -> Iterator[Finding]:
        expected = {path: known for source in manifest.inputs for path, _, known in source.files}
        faults = self._faults(expected.items())
        gone = {path for path, fault in faults if fault == "missing"}
        if gone and _is_orphaned(self._home, manifest, gone):
            yield warning(
                "raw_gone",
                self._home.relative(os.path.commonpath(list(map(self._home.absolute, gone)))),
                f"The recordings are gone, so {counted(len(gone), 'file')} could not be checked.",
                "Mount them again, or keep the output as it is.",
            )
            faults = [(path, fault) for path, fault in faults if path not in gone]
        for path, fault in faults:
            if fault == "missing":
                remedy = "Restore it, or run `robo-assets build` to go on without it."
                yield error("raw_missing", path, "It is gone.", remedy)
            elif fault == "changed":
                remedy = "Restore it, or run `robo-assets build` to take the change."
                yield error("raw_changed", path, "It has changed since the build.", remedy)
            else:
                yield _unreadable(path, fault)

    def _was_replaced(self, manifest: Manifest) -> bool:
        with self._between_commits(manifest.asset):
            last = manifests.history(self._home, manifest.asset, manifest.partition_key)[-1]
        return last.materialization_id != manifest.materialization_id

    def _record_damage(self, manifest: Manifest, findings: list[Finding]) -> Iterator[Finding]:
        damaged = {finding.path for finding in findings if finding.rule == "output_damaged"}
        try:
            if damaged:
                files = integrity.owned_files(manifest)
                integrity.mark_damaged(self._home, (file for file in files if file.path in damaged))
            if any(finding.rule == "raw_changed" for finding in findings):
                hashing.forget(self._home, manifest.asset, manifest.partition_key)
        except OSError as cause:
            yield warning(
                "damage_not_recorded",
                self._home.relative(self._home.records),
                f"The next build could not be told ({cause.strerror}), and may not mend this.",
                "Run `robo-assets verify` from an account that can write to the home.",
            )

    def _strays(self, asset: str) -> list[Problem]:
        home = self._home
        owned: set[str] = set()
        places: dict[tuple[str, tuple[str, ...]], str] = {}
        with self._between_commits(asset):
            for manifest in manifests.all_current(home, asset):
                owned.update(output.file.path for output in manifest.files)
                owned.update(path for source in manifest.inputs for path, _, _ in source.files)
                if ownership.of_original(home, manifest):
                    continue  # what else lies there may be the original's later work
                if manifest.claims:
                    places[manifest.fingerprint.folder, tuple(manifest.claims)] = _owner(manifest)
                elif asset in RECIPES and (globs := RECIPES[asset].trainer_use.shared_globs):
                    places[manifest.fingerprint.folder, globs] = asset
            claimed_by = {
                home.relative(path): owner
                for (folder, claims), owner in places.items()
                for path in ownership.claimed(home.absolute(folder), claims)
            }
            unfinished = any(name == asset for name, _ in journal.pending(home))
        cause = "It is no output of this home, but a trainer would take it for one."
        problems = [
            Problem(claimed_by[path], error("output_stray", path, cause, "Move it away."))
            for path in sorted(claimed_by.keys() - owned)
        ]
        if unfinished:
            where = home.relative(home.records)
            finding = error("commit_unfinished", where, "A commit was interrupted.", _BUILD)
            problems.append(Problem(asset, finding))
        return problems

    def _between_commits(self, asset: str) -> ExitStack:
        stack = ExitStack()
        with suppress(OSError):  # without write access there is no lock to be had
            stack.enter_context(journal.commit_lock(self._home, asset))
        return stack

    def _snapshot(self, catalog: DuckDBPyConnection, folder: Path, raw: bool) -> Iterator[Finding]:
        home = self._home
        remedy = "Restore it from a backup, or delete the snapshot."
        try:
            record = snapshot_records.read(folder / SNAPSHOT_FILE)
        except BadInput as failure:
            yield replace(failure.finding, path=home.relative(failure.finding.path))
            return
        expected = ((home.relative(folder / file.path), file.hash) for file in record.contents)
        for path, fault in self._faults(expected):
            yield error("snapshot_damaged", path, f"It {_describe_fault(fault)}.", remedy)
        for stray in strays_in(folder, record):
            cause = "It was added after the snapshot was made."
            yield error("snapshot_damaged", home.relative(stray), cause, "Move it away.")
        if not raw or record.recordings:
            return
        query = "SELECT path, hash FROM snapshot_pins WHERE snapshot = $name ORDER BY path"
        pins = ask(catalog, query, name=printable(folder.name)).rows
        if home.is_snapshot:
            remedy = "Restore it, or make the snapshot again with --with-raw and copy that."
            root = os.path.normpath(folder / record.home)
            pins = [
                (os.path.join(root, as_path(path)), content_hash) for path, content_hash in pins
            ]
        for path, fault in self._faults(pins):
            cause = f"A trainer reads it along with the snapshot, and it {_describe_fault(fault)}."
            yield error("snapshot_pin_broken", path, cause, remedy)

    def _faults(self, expected: Iterable[tuple[str, str]]) -> list[tuple[str, Fault]]:
        """Of pairs of a recorded path and its hash, the files that do not match."""
        pairs = list(expected)
        faults: list[tuple[str, Fault]] = []
        pool, stop = ThreadPoolExecutor(_READERS), Event()
        try:
            reads = pool.map(partial(self._read, stop=stop), (path for path, _ in pairs))
            for (path, recorded_hash), (actual, size) in zip(pairs, reads, strict=True):
                self.bytes_read += size
                self._on_read(size)
                if isinstance(actual, FileNotFoundError | NotADirectoryError):
                    faults.append((path, "missing"))
                elif actual != recorded_hash:
                    faults.append((path, actual if isinstance(actual, OSError) else "changed"))
        finally:
            stop.set()  # Ctrl-C must not wait for terabytes
            pool.shutdown(cancel_futures=True)
        return faults

    def _read(self, recorded: str, stop: Event) -> tuple[str | OSError, int]:
        """The file's hash, and how many bytes had to be read for it."""
        path = self._home.absolute_text(recorded)
        try:
            if is_remote(path):
                return hash_file(path), 0
            status = os.stat(path)
            identity = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
            if identity in self._hashes:
                return self._hashes[identity], 0
            self._hashes[identity] = hash_file(path, stop)
            return self._hashes[identity], status.st_size
        except OSError as cause:
            return cause, 0


def _is_orphaned(home: Home, manifest: Manifest, gone: set[str]) -> bool:
    """Whether all its recordings are gone, and a trainer can do without them."""
    origins = (origin for output in manifest.files for origin in output.origins)
    readers = (
        reader
        for asset, recipe in RECIPES.items()
        if recipe.trainer_use.read_in_place and manifest.asset in recipe.upstream
        for reader in manifests.all_current(home, asset)
    )
    return all(origin.path in gone for origin in origins if origin.episode_id) and not any(
        manifest.materialization_id in reader.parents for reader in readers
    )


def _owner(manifest: Manifest) -> str:
    return f"{manifest.asset} [{manifest.partition_key}]"


def _describe_fault(fault: Fault) -> str:
    if isinstance(fault, OSError):
        return f"cannot be read ({fault.strerror})"
    return "is gone" if fault == "missing" else "has changed"


def _unreadable(path: str, fault: Fault) -> Finding:
    if isinstance(fault, NotAFile):
        remedy = "Remove it. Then restore the file, or run `robo-assets build`."
        return error("not_a_file", path, "This is a folder, a pipe or a device.", remedy)
    return error("unreadable", path, f"It {_describe_fault(fault)}.", _CHECK_DISK)
