"""The tables `shown` and `shown_findings`: episodes and findings as the page gives them."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import RawStatus
from robo_assets.catalog.queries import ask

# An excluded episode has been dealt with.
STATUS_ORDER = "list_position(['broken', 'quarantined', 'changed', 'ok', 'excluded'], status)"
USABLE = "status IN ('ok', 'changed')"  # as far as any build can tell
# Each asset that reads a bad file finds its fault, which is still one fault.
DISTINCT_FINDINGS = """
    SELECT episode_id, path, rule, severity, message,
        max(COLUMNS(['camera', 'first_frame', 'last_frame', 'first_row', 'last_row', 'measure']))
    FROM findings GROUP BY episode_id, path, rule, severity, message
"""
# Of a finding `f` among those of its rule, with its episode from `shown`.
WORST_FIRST = f"""
    status IS NOT DISTINCT FROM 'excluded', f.measure DESC NULLS LAST, {STATUS_ORDER}, f.message
"""


def create_shown(catalog: DuckDBPyConnection, changed_or_broken: Mapping[str, RawStatus]) -> None:
    rows = [[episode_id, *state] for episode_id, state in changed_or_broken.items()]
    query = """
        CREATE TEMP TABLE shown AS
        WITH
            changed_or_broken AS (SELECT unnest(from_json($rows, '[["VARCHAR"]]')) AS cells),
            unpublished AS (
                SELECT asset, partition_key, held, min(rule) AS rule
                FROM stored.setbacks JOIN stored.findings USING (record)
                WHERE severity = 'error' GROUP BY ALL
            )
        SELECT e.* EXCLUDE (facts, status, reason),
            coalesce(cells[2], e.status) AS status,
            coalesce(
                cells[3], e.reason,
                CASE WHEN held THEN 'A change to ' || partition_key || ' is held'
                    ELSE 'The last build of ' || partition_key || ' failed'
                END || ' (' || rule || ').'
            ) AS reason
        FROM episodes e
        LEFT JOIN unpublished USING (asset, partition_key)
        LEFT JOIN changed_or_broken ON cells[1] = e.episode_id AND e.status = 'ok'
    """
    ask(catalog, query, rows=rows)
    catalog.execute(f"CREATE TEMP TABLE shown_findings AS {DISTINCT_FINDINGS}")
