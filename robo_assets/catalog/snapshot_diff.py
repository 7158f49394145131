"""What differs between two snapshots."""

from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import untraced_snapshots
from robo_assets.catalog.queries import Answer, ask
from robo_assets.core.errors import RoboAssetsError

# Each snapshot as facts: (kind, asset, partition, name) -> value. The settings of upstream builds
# count too, and only where both snapshots have the partition.
_DIFFERENCES = """
WITH frozen AS MATERIALIZED (
    SELECT s.snapshot, s.hash, s.materialization_id, m.asset, m.partition_key,
        s.path[length(n.path) + 2:] AS place
    FROM snapshot_files s
    JOIN stored.snapshots n USING (snapshot)
    JOIN materializations m USING (materialization_id)
    WHERE s.snapshot IN ($old, $new)
),
builds AS MATERIALIZED (
    SELECT s.snapshot, m.asset, m.partition_key, m.settings, m.code_version, m.edits
    FROM (SELECT DISTINCT snapshot, materialization_id FROM frozen) s
    JOIN stored.ancestors a ON a.record = s.materialization_id
    JOIN stored.materializations m ON m.record = a.ancestor
    QUALIFY count(DISTINCT s.snapshot) OVER (PARTITION BY m.asset, m.partition_key) = 2
),
facts (snapshot, kind, asset, partition_key, name, value) AS (
    SELECT snapshot, 'episode', asset, partition_key, episode_id, coalesce(content_hash, '')
    FROM snapshot_episodes WHERE snapshot IN ($old, $new)
    UNION
    SELECT snapshot, 'setting', asset, partition_key, entry.key,
        coalesce(entry.value::VARCHAR, 'null')
    FROM (
        SELECT *, unnest(map_entries(from_json(settings, '"MAP(VARCHAR, JSON)"'))) AS entry
        FROM builds
    )
    UNION
    SELECT snapshot, 'setting', asset, partition_key, 'code_version', code_version FROM builds
    UNION
    SELECT snapshot, 'edit', asset, partition_key, entry.key, entry.value
    FROM (SELECT *, unnest(map_entries(edits)) AS entry FROM builds)
    UNION
    SELECT snapshot, 'pin', NULL, NULL, path, hash FROM snapshot_pins
    WHERE snapshot IN ($old, $new)
    UNION
    SELECT snapshot, 'files', asset, partition_key, NULL,
        count(*) || ', digest ' || md5(string_agg(place || hash, '' ORDER BY place))[:8]
    FROM frozen GROUP BY snapshot, asset, partition_key
),
sides AS (
    SELECT kind, asset, partition_key, name,
        string_agg(value, ' ' ORDER BY value) FILTER (snapshot = $old) AS "old",
        string_agg(value, ' ' ORDER BY value) FILTER (snapshot = $new) AS "new"
    FROM facts GROUP BY ALL
)
SELECT
    kind,
    CASE WHEN "old" IS NULL THEN 'added' WHEN "new" IS NULL THEN 'removed' ELSE 'changed' END
        AS change,
    asset, partition_key, name, "old", "new"
FROM sides
-- Pins come and go with their episodes.
WHERE "old" IS DISTINCT FROM "new" AND (kind <> 'pin' OR "old" <> "new")
ORDER BY asset, partition_key, kind = 'files', kind DESC, change, name
"""


def snapshot_diff(catalog: DuckDBPyConnection, old: str, new: str) -> Answer:
    untraced = untraced_snapshots(catalog)
    if problem := untraced.get(old) or untraced.get(new):
        raise RoboAssetsError(problem.message)
    return ask(catalog, _DIFFERENCES, old=old, new=new)
