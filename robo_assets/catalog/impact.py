"""Every output and snapshot that holds an episode or a raw file."""

from duckdb import DuckDBPyConnection

from robo_assets.catalog.lookup import at_or_below, episodes_by_name, raw_path, unknown_episode
from robo_assets.catalog.queries import Answer, ask, listed
from robo_assets.core.home import Home


def impact(catalog: DuckDBPyConnection, home: Home, typed: str) -> Answer:
    """`snapshot` is NULL in the rows of present outputs, which come first."""
    if episode_ids := episodes_by_name(catalog, home, typed):
        return holders(catalog, episode_ids)
    if path := raw_path(catalog, home, typed):
        return _holders(catalog, at_or_below("source_path"), path=path)
    raise unknown_episode(catalog, typed)


def holders(catalog: DuckDBPyConnection, episode_ids: list[str]) -> Answer:
    return _holders(catalog, f"episode_id IN {listed('ids')}", ids=episode_ids)


def holders_by_episode(catalog: DuckDBPyConnection, episode_ids: list[str]) -> Answer:
    columns = "episode_id, path, snapshot, asset"
    return _holders(catalog, f"episode_id IN {listed('ids')}", columns, ids=episode_ids)


def _holders(
    catalog: DuckDBPyConnection,
    condition: str,
    columns: str = "path, snapshot, asset, partition_key",
    **parameters: object,
) -> Answer:
    query = f"""
        WITH found AS MATERIALIZED (
            SELECT DISTINCT materialization_id, output_path, asset, partition_key, episode_id
            FROM lineage_history WHERE {condition}
        )
        SELECT DISTINCT {columns} FROM (
            SELECT output_path AS path, NULL AS snapshot, asset, partition_key, episode_id
            FROM found WHERE materialization_id IN (SELECT record FROM stored.served)
            UNION ALL
            SELECT path, snapshot, asset, partition_key, episode_id
            FROM found JOIN snapshot_files USING (materialization_id, output_path)
        )
        ORDER BY snapshot NULLS FIRST, path
    """
    return ask(catalog, query, **parameters)
