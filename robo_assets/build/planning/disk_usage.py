"""What holds a home's disk space."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from robo_assets.catalog import snapshot_records
from robo_assets.config.loading import Config
from robo_assets.core.names import human_bytes, printable
from robo_assets.core.uris import is_remote
from robo_assets.pipelines import PIPELINES
from robo_assets.records import manifests, staging
from robo_assets.records.disk_space import Inode, files_below, freed_bytes, inodes
from robo_assets.storage.listing import walk


class Usage(NamedTuple):
    kind: str
    name: str
    files: int
    bytes: int
    linked_bytes: int  # further bytes that it holds, which an earlier row has counted
    note: str


def disk_usage(config: Config) -> Iterator[Usage]:
    """Each file counts in the first row that has one of its names."""
    counted: set[Inode] = set()
    named: set[str] = set()
    for kind, name, paths, note in _holders(config):
        own = set(paths) - named
        named |= own
        files = inodes(own)
        size = sum(file.bytes for file in files if file not in counted)
        linked = sum(file.bytes for file in files if file in counted)
        counted.update(files)
        if kind == "snapshot":
            note = f"deleting it frees {human_bytes(freed_bytes(files))}"
        if files:
            yield Usage(kind, printable(name), files.total(), size, linked, note)


def _holders(config: Config) -> Iterator[tuple[str, str, Iterable[str], str]]:
    home = config.home
    for asset in manifests.assets(home):
        outputs = (file for built in manifests.all_current(home, asset) for file in built.files)
        yield "outputs", asset, (os.path.join(home.root, one.file.path) for one in outputs), ""
    scopes = (scope for one in PIPELINES if one.source for scope in config.scopes(one).values())
    for raw in dict.fromkeys(scope.raw for scope in scopes if not is_remote(scope.raw)):
        # A Hugging Face cache holds links to its files.
        paths = (
            os.path.realpath(path) if (path := folder / name).is_symlink() else str(path)
            for folder, listing in walk(raw)
            for name in listing.files
        )
        yield "raw", home.relative(raw), paths, ""
    units = files_below(home.records / "units")
    yield "records", "units", units, "finished work that later builds reuse"
    yield (
        "records",
        "manifests",
        files_below(home.records / "manifests"),
        "the lineage of all builds",
    )
    for record in snapshot_records.paths(home):
        yield "snapshot", record.parent.name, files_below(record.parent), ""
    staged = (file for group in staging.leftovers(home) for file in staging.files(home, group))
    yield "records", "staging", staged, "a build under way, or else `gc` frees it"
    set_aside = files_below(home.records / "set-aside")
    yield "records", "set-aside", set_aside, "outputs that someone had changed; yours to delete"
    yield "records", "dagster", files_below(config.dagster_folder), "the UI's history of runs"
    yield "records", "catalog", files_below(home.catalog_file), ""
    yield "records", "other", files_below(home.records), ""
    yield "other", ".", files_below(home.root), "your own files, and outputs left in an old `out`"
