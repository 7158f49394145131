"""A set's `where`: one SQL expression over the checked episodes."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.old_names import RENAMED, asks_for_old_asset

_SEALED = {
    "enable_external_access": "false",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "temp_directory": "",
    "threads": "1",
}
_ROWS_AT_ONCE = 2000
_NAMES_BY_TYPE = {
    "VARCHAR": """episode_id source task path content_hash status reason asset partition_key dataset
        robot_type codec joint_units format_version source_object source_path target
        trajectory_hash first_seen_as robot""",
    "BIGINT": """num_frames episode_index num_cameras width height keyframe_interval action_dim
        state_dim dropped_frames jumps""",
    "DOUBLE": "fps t black_share frozen_share max_gap_ms max_skew_ms idle_share duration_s",
    "VARCHAR[]": "cameras source_demo constant_dims",
    "JSON": "facts",
    "MAP(VARCHAR, VARCHAR)": "labels",
}
# Those of the catalog's `episodes`.
COLUMNS = {name: kind for kind, names in _NAMES_BY_TYPE.items() for name in names.split()}


def matching_ids(where: str, rows: Iterable[dict[str, Any]], folder: Path) -> set[str]:
    """The episodes for which `where` is true. `folder` names the set in a message."""
    columns = ", ".join(f'"{name}" {kind}' for name, kind in COLUMNS.items())
    shape, remaining = msgspec.json.encode([COLUMNS]).decode(), iter(rows)
    with duckdb.connect(config={**_SEALED}) as connection:
        connection.execute(f"CREATE TABLE episodes ({columns})")
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            insert = f"INSERT INTO episodes SELECT unnest(from_json(?, '{shape}'), max_depth := 2)"
            connection.execute(insert, [msgspec.json.encode(batch).decode()])
        connection.execute("UPDATE episodes SET duration_s = num_frames / nullif(fps, 0)")
        try:
            return {name for name, holds in verdicts(connection, where).fetchall() if holds}
        except duckdb.Error as failure:
            problem = one_line(failure)
    raise BadInput(
        "where_invalid",
        folder,
        f"The set's `where` cannot be used: {where.strip()}. {problem}",
        f"Write one condition, with text in 'quotes', on: {', '.join(COLUMNS)}.",
    )


def verdicts(connection: duckdb.DuckDBPyConnection, where: str) -> duckdb.DuckDBPyRelation:
    """Each id of `episodes`, and whether `where` holds. Raises unless that is one condition."""
    if asks_for_old_asset(where):
        raise duckdb.Error(RENAMED)
    relation = connection.table("episodes").select(
        duckdb.ColumnExpression("episode_id"), duckdb.SQLExpression(where)
    )
    if (kinds := [str(kind) for kind in relation.types[1:]]) != ["BOOLEAN"]:
        raise duckdb.Error(f"It gives {', '.join(kinds[:3])}, not true or false.")
    return relation


def one_line(failure: duckdb.Error) -> str:
    """Without DuckDB's excerpt of the query, which the user did not write."""
    return " ".join(str(failure).partition("\n\nLINE")[0].split())
