"""Long tables, which the browser searches, sorts and pages."""

from typing import Any, Literal, NamedTuple

from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask
from robo_assets.core.home import Home
from robo_assets.pipelines import registered_exports
from robo_assets.records import manifests
from robo_assets.review.output_places import places
from robo_assets.review.statuses import NATURAL_ORDER, WORST_FIRST

MOST_ROWS = 100_000

# How page/listing.js shows a value. A note goes below its row.
Kind = Literal[
    "episode", "place", "rule", "name", "sentence", "note", "word", "tag", "count", "share", "bytes"
]


class Column(NamedTuple):
    title: str
    kind: Kind
    sql: str


def table(catalog: DuckDBPyConnection, columns: list[Column], from_clause: str) -> dict[str, Any]:
    selected = ", ".join(column.sql for column in columns)
    rows = ask(catalog, f"SELECT {selected} {from_clause} LIMIT {MOST_ROWS + 1}").rows
    return {
        "columns": [{"title": column.title, "kind": column.kind} for column in columns],
        "rows": rows[:MOST_ROWS],
        "is_cut": len(rows) > MOST_ROWS,
    }


def episodes(catalog: DuckDBPyConnection, home: Home) -> dict[str, Any]:
    columns = [
        Column("Episode", "episode", "episode_id"),
        Column("Task", "name", "task"),
        Column("Status", "tag", "status"),
        Column("Findings", "rule", "array_to_string([flag.rule FOR flag IN flags], ', ')"),
        Column("Frames", "count", "num_frames"),
        Column("Idle", "share", "idle_share"),
        Column("Frozen", "share", "frozen_share"),
        Column("Black", "share", "black_share"),
        Column("Jumps", "count", "jumps"),
        Column("Dropped", "count", "dropped_frames"),
        Column("Skew ms", "count", "max_skew_ms"),
        Column("Reason", "note", "reason"),
    ]
    return table(catalog, columns, f"FROM shown ORDER BY {WORST_FIRST}, {NATURAL_ORDER}")


def outputs(catalog: DuckDBPyConnection, home: Home) -> dict[str, Any]:
    built = "strftime(make_timestamp(epoch_us(finished_at)), '%x %H:%M')"
    columns = [
        Column("Asset", "word", "asset"),
        Column("Partition", "name", "partition_key"),
        Column("Folder", "sentence", "folder"),
        Column("Episodes", "count", "episodes"),
        Column("Files", "count", "files"),
        Column("Size", "bytes", "bytes"),
        Column("Built (UTC)", "word", built),
    ]
    from_clause = """
        FROM materializations
        JOIN (
            SELECT materialization_id, count(*) AS files, sum(bytes) AS bytes
            FROM files GROUP BY ALL
        ) USING (materialization_id)
        LEFT JOIN (
            SELECT materialization_id, count(DISTINCT episode_id) AS episodes
            FROM lineage GROUP BY ALL
        ) USING (materialization_id)
        ORDER BY bytes DESC, asset, partition_key
    """
    listed = table(catalog, columns, from_clause)
    listed["rows"] = [
        (asset, key, _export_folders(home, asset, key) or folder, *rest)
        for asset, key, folder, *rest in listed["rows"]
    ]
    return listed


def _export_folders(home: Home, asset: str, key: str) -> str | None:
    """The catalog has only the parent of an export and its held-out share."""
    manifest = manifests.current(home, asset, key) if asset in registered_exports() else None
    return ", ".join(place["path"] for place in places(home, manifest)) if manifest else None
