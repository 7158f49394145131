"""Findings from the catalog, for commands to print."""

from duckdb import DuckDBPyConnection

from robo_assets.catalog.lookup import (
    at_or_below,
    episodes_named,
    raw_path,
    recorded_path,
    unknown_episode,
)
from robo_assets.catalog.queries import Answer, ask, column, listed
from robo_assets.catalog.refresh import open_catalog
from robo_assets.core.findings import Finding, warning
from robo_assets.core.home import Home
from robo_assets.core.names import printable

SEVERITY_ORDER = "list_position(['error', 'warning', 'info'], severity)"
# For the episodes $ids: their own findings, those on their files or folders, and what failed their
# partition. `about` is the episode that each bears on.
BEARING_ON_EPISODES = f"""
    WITH chosen AS (FROM episodes WHERE episode_id IN {listed("ids")}),
        loose AS (FROM findings WHERE episode_id IS NULL),
        failures AS (
            SELECT asset, partition_key, episode_id, severity, message, rule
            FROM stored.findings f JOIN stored.setbacks USING (record) WHERE severity = 'error'
            QUALIFY row_number() OVER (PARTITION BY record ORDER BY f.rowid) = 1
        )
    SELECT episode_id AS about, severity, rule, episode_id, message
    FROM findings WHERE episode_id IN {listed("ids")}
    UNION SELECT e.episode_id, severity, rule, NULL, message FROM chosen e JOIN loose f
        ON starts_with(e.path || '/', f.path || '/') OR starts_with(f.path, e.path || '/')
    UNION SELECT e.episode_id, severity, rule, f.episode_id, message
        FROM chosen e JOIN failures f USING (asset, partition_key) WHERE status = 'ok'
"""


def findings_of(
    catalog: DuckDBPyConnection, home: Home, typed: str | None, rules: list[str]
) -> Answer:
    """Of a dataset, a set, a raw path or an episode, or else all; the worst first."""
    source, parameters = "findings", dict[str, object]()
    if typed is not None:
        name = printable(typed).rstrip("/")
        query = "SELECT episode_id FROM episodes WHERE $name IN (dataset, partition_key)"
        ids = column(catalog, query, name=name) or episodes_named(catalog, home, typed)
        query = "SELECT 1 FROM stored.present WHERE partition_key = $name"
        path = raw_path(catalog, home, typed) or recorded_path(
            catalog, home, typed, "SELECT path FROM findings"
        )
        if not (ids or path or column(catalog, query, name=name)):
            raise unknown_episode(catalog, typed)
        parameters = {"ids": ids, "name": name, "path": path}
        source = f"""(
            SELECT * EXCLUDE (about) FROM ({BEARING_ON_EPISODES})
            UNION ALL BY NAME FROM findings WHERE partition_key = $name OR {at_or_below("path")}
        )"""
    query = f"""
        SELECT DISTINCT severity, rule, episode_id, message FROM {source}
        WHERE $rules = '[]' OR rule IN {listed("rules")}
        ORDER BY {SEVERITY_ORDER}, rule, episode_id, message
    """
    return ask(catalog, query, rules=rules, **parameters)


def spanning_findings(home: Home) -> list[Finding]:
    """Duplicates, leaks and exclusions without effect: what no single partition can know."""
    query = """
        SELECT DISTINCT rule, severity, path, cause, remedy, episode_id
        FROM stored.spanning_findings ORDER BY ALL
    """
    with open_catalog(home) as catalog:
        return [Finding(*row) for row in ask(catalog, query).rows]


def untraced_snapshots(catalog: DuckDBPyConnection) -> dict[str, Finding]:
    """By name. Every question about their lineage would get an empty answer."""
    rows = ask(catalog, "SELECT snapshot, path, cause, remedy FROM stored.untraced ORDER BY 1").rows
    return {name: warning("snapshot_untraced", *rest) for name, *rest in rows}
