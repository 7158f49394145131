"""Files of ours that nothing needs. No output, manifest or snapshot is ever among them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from robo_assets.catalog import snapshots
from robo_assets.core.home import Home
from robo_assets.records import hashing, journal, manifests, staging
from robo_assets.records.disk_space import files_below
from robo_assets.records.integrity import owned_files
from robo_assets.records.locks import Busy, give_up, lock


@dataclass(frozen=True)
class Garbage:
    kind: str
    files: list[str]
    remove: Callable[[], object]


def garbage(home: Home) -> Iterator[Garbage]:
    """Each is yielded under its lock. What a command is working on is passed over."""
    for group in staging.leftovers(home):
        with suppress(Busy), lock(home, group, give_up):
            if not _is_committing(home, staging.asset_of(group)):
                files = list(staging.files(home, group))
                yield Garbage("interrupted builds", files, partial(staging.discard, home, group))
    with suppress(Busy), lock(home, "snapshots", give_up):
        files = [file for folder in snapshots.unfinished(home) for file in files_below(folder)]
        yield Garbage("interrupted snapshots", files, partial(snapshots.remove_unfinished, home))
    for asset in manifests.assets(home):
        with suppress(Busy), journal.commit_lock(home, asset, give_up):
            if not _is_committing(home, asset):
                yield from _of_asset(home, asset)


def _is_committing(home: Home, asset: str) -> bool:
    return any(unfinished == asset for unfinished, _ in journal.pending(home))


def _of_asset(home: Home, asset: str) -> Iterator[Garbage]:
    unused = set(files_below(home.records / "units" / asset))
    hashes: list[str] = []
    for entry in manifests.entries(home, asset):
        if entry.is_last:
            manifest = manifests.read_manifest(entry.path)
            unused -= {str(home.absolute(file.path)) for file in owned_files(manifest)}
            if manifest.retired:
                hashes += map(str, hashing.cache_paths(home, asset, manifest.partition_key))
    for kind, files in (("unused units", sorted(unused)), ("hashes of ended partitions", hashes)):
        yield Garbage(kind, files, partial(_unlink, files))


def _unlink(files: list[str]) -> None:
    for file in files:
        Path(file).unlink(missing_ok=True)
