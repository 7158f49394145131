"""Exclusions and edits as rows of the `stored` tables, each with the episode that it stands for.

The views join them to the episodes, so a decision changes no row of the episode table.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from robo_assets.catalog.edit_targets import edit_targets
from robo_assets.catalog.exclusion_targets import Lines, exclusion_targets, sought
from robo_assets.catalog.exclusions import Exclusion
from robo_assets.catalog.loading import Rows
from robo_assets.core.edit import Edit
from robo_assets.core.home import Home
from robo_assets.core.manifest import FILE_STARTS, RECORDING_HASH
from robo_assets.table.following import Listed, Present, find_present

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def _list_file(home: Home, path: Path) -> dict[str, str]:
    saved_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return {"path": home.relative(path), "saved_at": saved_at.isoformat()}


def edit_rows(home: Home, edits: Mapping[str, Edit], catalog: "DuckDBPyConnection") -> Rows:
    file = _list_file(home, home.edits_file) if edits else {}
    present = _present(home, edits, catalog)
    for listed, now, edit, finding, _ in edit_targets(home, edits, present):
        row = {"listed_as": listed, "episode_id": now, "has_files": now in present, **file}
        yield "edits", {**(asdict(finding) if finding else {}), **row, **_edit_columns(edit)}


def _edit_columns(edit: Edit) -> dict[str, object]:
    return asdict(edit) | {
        "keep_from": edit.kept[0][0] if edit.kept else None,
        "keep_to": edit.kept[-1][1] if edit.kept else None,
        "ranges": [{"first_step": steps.start, "end_step": steps.stop} for steps in edit.ranges],
        "subtasks": [asdict(subtask) for subtask in edit.subtasks],
        "words": str(edit),
    }


def exclusion_rows(
    home: Home, lines: Mapping[str, Exclusion], catalog: "DuckDBPyConnection"
) -> Rows:
    file = _list_file(home, home.exclusions_file) if lines else {}
    present = _present(home, lines, catalog)
    for listed, (now, finding, *_) in exclusion_targets(home, lines, present).items():
        row = {"listed_as": listed, "episode_id": now, "has_files": now in present, **file}
        doubt = asdict(finding) if finding else {}
        yield "exclusions", {**doubt, **row, **lines[listed]._asdict()}


def _present(home: Home, lines: Lines, catalog: "DuckDBPyConnection") -> dict[str, Present]:
    """The episodes that a line may stand for. Asking the catalog opens no manifest."""
    if not lines:
        return {}
    from robo_assets.catalog.queries import ask, listed

    ids, hashes = sought(home, lines)
    # Only bags have these facts, and reading those of all episodes would take longest.
    query = f"""
        WITH bags AS (
            SELECT rowid AS row_id,
                concat_ws(' ', facts->>'{RECORDING_HASH}', facts->>'{FILE_STARTS}') AS bag_hashes
            FROM stored.episodes WHERE source = 'bags' AND contains(facts, '"{RECORDING_HASH}"')
        )
        SELECT episode_id, first_seen_as, trajectory_hash, path, asset, partition_key,
            coalesce(bag_hashes, '')
        FROM stored.episodes e JOIN stored.materializations USING (record)
        LEFT JOIN bags ON row_id = e.rowid
        WHERE record IN (SELECT materialization_id FROM stored.heads) AND NOT retired
            AND (
                episode_id IN {listed("ids")} OR trajectory_hash IN {listed("hashes")}
                OR split_part(episode_id, '/', 1) || '/' || first_seen_as IN {listed("ids")}
                OR bag_hashes <> ''
            )
        ORDER BY variant = '', asset DESC, partition_key
    """
    rows = ask(catalog, query, ids=list(ids), hashes=list(hashes)).rows
    return find_present(home, (Listed(*row) for row in rows), ids, hashes)
