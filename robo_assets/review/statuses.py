"""Episodes and findings as every view gives them, and their order."""

from collections.abc import Mapping, Sequence
from typing import Literal

from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import RawStatus
from robo_assets.catalog.queries import ask

STATUS_ORDER = "list_position(['broken', 'quarantined', 'changed', 'ok', 'excluded'], status)"
# Each asset that reads a bad file finds its fault, which is still one fault.
DISTINCT_FINDINGS = """
    SELECT episode_id, path, rule, severity, message,
        max(COLUMNS(['camera', 'first_frame', 'last_frame', 'first_row', 'last_row', 'measure']))
    FROM findings GROUP BY episode_id, path, rule, severity, message
"""
# What still reaches a trainer needs a decision more than what is out already.
WORST_FIRST = """
    CASE
        WHEN status = 'broken' THEN 0 WHEN status = 'changed' THEN 1
        WHEN status = 'excluded' THEN 5 WHEN status = 'quarantined' THEN 3
        WHEN warnings > 0 THEN 2 ELSE 4
    END, warnings DESC,
    IF(has_trimmed_warnings, 0, greatest(black_share, frozen_share, idle_share)) DESC NULLS LAST
"""
NATURAL_ORDER_STEM = "regexp_replace(episode_id, '\\d+$', '')"
NATURAL_ORDER = f"{NATURAL_ORDER_STEM}, length(episode_id), episode_id"


def create_shown(
    catalog: DuckDBPyConnection,
    changed_or_broken: Mapping[str, RawStatus],
    trimmed: Mapping[str, Sequence[str]],
    kind: Literal["TABLE", "VIEW"] = "TABLE",
) -> None:
    """Makes two temporary tables, since the catalog's views take long to compute.

    `shown_findings` has each finding once. `shown` is `episodes` with each one's present status.
    Its `rules` are those of all its findings, `flags` are those with an error or a warning, and
    `warnings` counts the flags. The rules that an episode's trim has dealt with, which `trimmed`
    lists, are no flags. To read it once, a view is quicker.
    """
    ask(catalog, f"CREATE TEMP TABLE shown_findings AS {DISTINCT_FINDINGS}")
    rows = [[episode_id, *state] for episode_id, state in changed_or_broken.items()]
    cells = """SELECT unnest(from_json($rows, '[["VARCHAR"]]')) AS cells"""
    ask(catalog, f"CREATE TEMP TABLE changed_or_broken AS {cells}", rows=rows)
    rows = [[episode_id, rule] for episode_id, rules in trimmed.items() for rule in rules]
    ask(catalog, f"CREATE TEMP TABLE trimmed AS {cells}", rows=rows)
    query = f"""
        CREATE TEMP {kind} shown AS
        WITH
            unpublished AS (
                SELECT asset, partition_key, held, min(rule) AS rule
                FROM stored.setbacks JOIN stored.findings USING (record)
                WHERE severity = 'error' GROUP BY ALL
            ),
            flagged AS (
                SELECT episode_id, list(rule) AS rules, count(*) FILTER (rank < 3) AS warnings,
                    list({{rule: rule, severity: severity}} ORDER BY rank, rule)
                        FILTER (rank < 3) AS flags,
                    bool_or(rank = 4) AS has_trimmed_warnings
                FROM (
                    SELECT episode_id, rule, min(severity) FILTER (severity <> 'info') AS severity,
                        IF(
                            [episode_id, rule] IN (FROM trimmed), 4,
                            min(list_position(['error', 'warning', 'info'], severity))
                        ) AS rank
                    FROM shown_findings GROUP BY episode_id, rule
                ) GROUP BY episode_id
            )
        SELECT e.* EXCLUDE (facts, status, reason), rules, flags, coalesce(warnings, 0) AS warnings,
            has_trimmed_warnings, coalesce(cells[2], e.status) AS status,
            coalesce(
                cells[3], e.reason,
                CASE WHEN held THEN 'A change to ' || partition_key || ' is held'
                    ELSE 'The last build of ' || partition_key || ' failed'
                END || ' (' || rule || ').'
            ) AS reason
        FROM episodes e
        LEFT JOIN flagged USING (episode_id)
        LEFT JOIN unpublished USING (asset, partition_key)
        LEFT JOIN changed_or_broken ON cells[1] = e.episode_id AND e.status = 'ok'
    """
    ask(catalog, query)
