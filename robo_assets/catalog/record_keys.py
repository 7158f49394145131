"""What the catalog should hold now, found without opening a manifest.

Each record has a key that changes whenever its content does. Every stored row carries the key
of its record, so an update is: delete the rows of keys that are gone, load those that are new.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from robo_assets.catalog import loading, snapshot_records
from robo_assets.catalog.decision_rows import edit_rows, exclusion_rows
from robo_assets.catalog.edits import read_edits
from robo_assets.catalog.exclusion_targets import Lines
from robo_assets.catalog.exclusions import read_exclusions
from robo_assets.core.digest import digest
from robo_assets.core.home import Home
from robo_assets.core.old_names import present_name
from robo_assets.records import journal, manifests

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SCHEMA_FILES = ("schema.sql", "near_duplicates.sql", "episode_changes.sql")
RecordKeys = dict[str, Callable[[], loading.Rows]]  # a record's key -> how to read its rows


class Records(NamedTuple):
    builds: RecordKeys  # and snapshots
    # These ask the catalog which episode each line stands for, so they come after the builds.
    decisions: dict[str, Callable[["DuckDBPyConnection"], loading.Rows]]

    @property
    def keys(self) -> list[str]:
        return sorted([*self.builds, *self.decisions])


def list_records(home: Home) -> Records:
    keys: RecordKeys = {f"assets {digest(list(loading.asset_rows()))}": loading.asset_rows}
    heads: dict[str, bool] = {}
    pending = journal.pending(home)
    for entry in manifests.entries(home):
        keys[entry.materialization_id] = partial(_manifest_rows, entry)
        if entry.is_last:
            asset, slot = entry.file.split("/")[-3:-1]
            heads[entry.materialization_id] = (present_name(asset), slot) in pending
    snapshots = snapshot_records.paths(home)
    borrowed = []
    for record in snapshots:
        for entry in snapshot_records.lineage(record.parent, besides=keys):
            keys[entry.materialization_id] = partial(loading.lineage_rows, home, entry.path)
            if not home.is_snapshot:
                borrowed.append(entry.materialization_id)
            elif entry.is_last:
                heads[entry.materialization_id] = False
    keys[f"borrowed {digest(borrowed)}"] = partial(loading.borrowed_rows, borrowed)
    keys[f"heads {digest(heads)}"] = partial(loading.head_rows, heads)
    keys |= _changeable(home, manifests.failed_attempt_paths(home), loading.failed_attempt_rows)
    keys |= _changeable(home, snapshots, partial(loading.snapshot_rows, home))

    def key_of(path: Path, lines: Lines) -> str:
        """A line follows its episode, so what it stands for can change with any build.

        One without a hash also depends on when its file was saved.
        """
        return f"{path.name} {digest(lines, heads, path.stat().st_mtime_ns) if lines else ''}"

    exclusions, edits = read_exclusions(home), read_edits(home)
    return Records(
        keys,
        {
            key_of(home.exclusions_file, exclusions): partial(exclusion_rows, home, exclusions),
            key_of(home.edits_file, edits): partial(edit_rows, home, edits),
        },
    )


def _manifest_rows(entry: manifests.Entry) -> loading.Rows:
    return loading.manifest_rows(entry.path)


def _changeable(home: Home, paths: list[Path], rows: Callable[[Path], loading.Rows]) -> RecordKeys:
    """Records that can be replaced under one name, so their keys hold their size and mtime."""
    keys: RecordKeys = {}
    for path in paths:
        with suppress(FileNotFoundError):  # removed meanwhile
            status = path.stat()
            key = digest(home.relative(path), status.st_size, status.st_mtime_ns)
            keys[f"file {key}"] = partial(rows, path)
    return keys
