"""Every output and snapshot that holds an episode or a raw file."""

from duckdb import DuckDBPyConnection

from robo_assets.catalog.lookup import at_or_below, episodes_by_name, raw_path, unknown_episode
from robo_assets.catalog.queries import Answer, ask, listed
from robo_assets.core.home import Home

_OF_EPISODES = f"""
    FROM lineage_history WHERE episode_id IN {listed("ids")}
    UNION ALL
    SELECT l.* REPLACE (m.episode_id AS episode_id)
    FROM lineage_history l JOIN stored.moved_since_snapshot m
        ON (m.materialization_id, m.former_id) = (l.materialization_id, l.episode_id)
    WHERE m.episode_id IN {listed("ids")}
"""


def impact(catalog: DuckDBPyConnection, home: Home, typed: str) -> Answer:
    """`snapshot` is NULL in the rows of present outputs, which come first."""
    if episode_ids := episodes_by_name(catalog, home, typed):
        return holders(catalog, episode_ids)
    if path := raw_path(catalog, home, typed):
        lineage = f"FROM lineage_history WHERE {at_or_below('source_path')}"
        return _holders(catalog, lineage, path=path)
    raise unknown_episode(catalog, typed)


def holders(catalog: DuckDBPyConnection, episode_ids: list[str]) -> Answer:
    return _holders(catalog, _OF_EPISODES, ids=episode_ids)


def holders_by_episode(catalog: DuckDBPyConnection, episode_ids: list[str]) -> Answer:
    return _holders(catalog, _OF_EPISODES, "episode_id, path, snapshot, asset", ids=episode_ids)


def _holders(
    catalog: DuckDBPyConnection,
    lineage: str,
    columns: str = "path, snapshot, asset, partition_key",
    **parameters: object,
) -> Answer:
    query = f"""
        WITH found AS MATERIALIZED (
            SELECT DISTINCT materialization_id, output_path, asset, partition_key, episode_id
            FROM ({lineage})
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
