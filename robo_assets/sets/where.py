"""A set's `where`: one SQL expression over the checked episodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb

from robo_assets.core.edit import Edit
from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Manifest
from robo_assets.core.old_names import RENAMED, asks_for_old_asset
from robo_assets.core.shard import as_glob
from robo_assets.table.columns import RECORDED_SUCCESS, episode_columns, values_of
from robo_assets.table.reading import rows_in_place, rows_of_values

_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "temp_directory": "",
    "threads": "1",
}
_PLACE = {"asset": "VARCHAR", "partition_key": "VARCHAR"}
_EDIT = {"episode_id": "VARCHAR", "task": "VARCHAR", "labels": "MAP(VARCHAR, VARCHAR)"}


def condition_columns() -> list[str]:
    """Those of the catalog's `episodes`."""
    return [*episode_columns(), *_PLACE, "duration_s", "labels"]


def matching_ids(
    where: str, tables: Sequence[Manifest], edits: Mapping[str, Edit], folder: Path
) -> dict[tuple[str, str], list[str]]:
    """The episodes for which `where` is true, as edited, by their tables' assets and keys.

    `folder` names the set in a message.
    """
    with duckdb.connect(config={**_SETTINGS}) as connection:
        connection.execute(f"CREATE VIEW episodes AS {_episodes(tables, edits)}")
        # The condition is a user's text, and gets to see no other file.
        paths = [shard.path for table in tables for shard in table.shards]
        connection.execute("SET allowed_paths = ?", [[*paths, *map(as_glob, paths)]])
        connection.execute("SET enable_external_access = false")
        try:
            chosen = verdicts(connection, where).filter("holds")
            by_table = chosen.aggregate("asset, partition_key, list(episode_id)")
            return {(asset, key): ids for asset, key, ids in by_table.fetchall()}
        except duckdb.Error as failure:
            problem = one_line(failure)
    raise BadInput(
        "where_invalid",
        folder,
        f"The set's `where` cannot be used: {where.strip()}. {problem}",
        f"Write one condition, with text in 'quotes', on: {', '.join(condition_columns())}.",
    )


def _episodes(tables: Sequence[Manifest], edits: Mapping[str, Edit]) -> str:
    """The SQL that reads the tables' shards in place, and joins the edits to them."""
    unsharded, shards = [], []
    for table in tables:
        place = {"asset": table.asset, "partition_key": table.partition_key}
        unsharded += [values_of(row) | place for row in table.unsharded_episodes]
        shards += [(shard, place) for shard in table.shards]
    columns = episode_columns() | RECORDED_SUCCESS
    listed = rows_of_values(unsharded, columns | _PLACE)
    if shards:
        listed += f" UNION ALL BY NAME {rows_in_place(shards, columns)}"
    edited = [
        {"episode_id": episode_id, "task": edit.task or None, "labels": edit.labels}
        for episode_id, edit in edits.items()
        if not edit.is_outdated
    ]
    return f"""
        SELECT
            listed.* EXCLUDE (recorded_success) REPLACE (
                coalesce(edited.task, listed.task) AS task, facts::JSON AS facts,
                metadata::JSON AS metadata
            ),
            num_frames / nullif(fps, 0) AS duration_s,
            map_concat(
                IF(recorded_success IS NULL, MAP {{}}, MAP {{'success': recorded_success::TEXT}}),
                coalesce(edited.labels, MAP {{}})
            ) AS labels
        FROM ({listed}) listed LEFT JOIN ({rows_of_values(edited, _EDIT)}) edited USING (episode_id)
    """


def verdicts(connection: duckdb.DuckDBPyConnection, where: str) -> duckdb.DuckDBPyRelation:
    """Whether `where` `holds` for each of `episodes`. Raises unless that is one condition."""
    if asks_for_old_asset(where):
        raise duckdb.Error(RENAMED)
    known = ("episode_id", *_PLACE)
    relation = connection.table("episodes").select(
        *map(duckdb.ColumnExpression, known), duckdb.SQLExpression(where).alias("holds")
    )
    if (kinds := [str(kind) for kind in relation.types[len(known) :]]) != ["BOOLEAN"]:
        raise duckdb.Error(f"It gives {', '.join(kinds[:3])}, not true or false.")
    return relation


def one_line(failure: duckdb.Error) -> str:
    """Without DuckDB's excerpt of the query, which the user did not write."""
    return " ".join(str(failure).partition("\n\nLINE")[0].split())
