"""The page's long tables, packed for the browser, which searches, sorts and pages them."""

import base64
import gzip
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec
from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import SEVERITY_ORDER
from robo_assets.review.report.statuses import STATUS_ORDER, WORST_FIRST

MOST_ROWS = 100_000


class Column(NamedTuple):
    title: str
    kind: Literal["path", "name", "text", "note", "word", "tag", "count", "share", "bytes"]
    sql: str


@dataclass(frozen=True)
class PackedTable:
    name: str
    columns: list[Column]
    packed_rows: str  # base64 of gzip of JSON
    is_cut: bool  # at MOST_ROWS


def episodes(catalog: DuckDBPyConnection) -> PackedTable:
    columns = [
        Column("Episode", "path", "episode_id"),
        Column("Task", "name", "task"),
        Column("Status", "tag", "status"),
        Column("Frames", "count", "num_frames"),
        Column("Warnings", "count", "coalesce(warnings, 0)"),
        Column("Idle", "share", "idle_share"),
        Column("Frozen", "share", "frozen_share"),
        Column("Black", "share", "black_share"),
        Column("Jumps", "count", "jumps"),
        Column("Dropped", "count", "dropped_frames"),
        Column("Skew ms", "count", "max_skew_ms"),
        Column("Reason", "note", "reason"),
    ]
    rows = f"""
        FROM shown LEFT JOIN (
            SELECT episode_id, count(*) FILTER (severity = 'error') AS errors,
                count(*) FILTER (severity = 'warning') AS warnings
            FROM shown_findings GROUP BY ALL
        ) USING (episode_id)
        ORDER BY {STATUS_ORDER}, coalesce(errors, 0) DESC, coalesce(warnings, 0) DESC,
            CASE WHEN warnings > 0 THEN greatest(black_share, frozen_share, idle_share) END DESC,
            reason IS NULL, episode_id
    """
    return _listing(catalog, "episodes", columns, rows)


def findings(catalog: DuckDBPyConnection) -> PackedTable:
    columns = [
        Column("Severity", "tag", "severity"),
        Column("Rule", "word", "rule"),
        Column("Episode", "path", "episode_id"),
        Column("Message", "text", "message"),
    ]
    rows = f"""
        FROM shown_findings f LEFT JOIN shown e USING (episode_id)
        ORDER BY {SEVERITY_ORDER}, rule, {WORST_FIRST}
    """
    return _listing(catalog, "findings", columns, rows)


def partitions(catalog: DuckDBPyConnection) -> PackedTable:
    columns = [
        Column("Asset", "word", "asset"),
        Column("Partition", "text", "partition_key"),
        Column("Folder", "path", "folder"),
        Column("Episodes", "count", "episodes"),
        Column("Files", "count", "files"),
        Column("Size", "bytes", "bytes"),
        Column(
            "Built (UTC)", "word", "strftime(make_timestamp(epoch_us(finished_at)), '%x %H:%M')"
        ),
    ]
    rows = """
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
    return _listing(catalog, "partitions", columns, rows)


def _listing(
    catalog: DuckDBPyConnection, name: str, columns: list[Column], rest: str
) -> PackedTable:
    selected = ", ".join(column.sql for column in columns)
    rows = catalog.execute(f"SELECT {selected} {rest} LIMIT {MOST_ROWS + 1}").fetchall()
    packed = gzip.compress(msgspec.json.encode(rows[:MOST_ROWS]), compresslevel=6, mtime=0)
    return PackedTable(name, columns, base64.b64encode(packed).decode(), len(rows) > MOST_ROWS)
