"""The catalog's own findings, for commands to print."""

from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask
from robo_assets.catalog.refresh import open_catalog
from robo_assets.core.findings import Finding, warning
from robo_assets.core.home import Home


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
