"""What differs between two snapshots, or between one and the present outputs."""

from collections import defaultdict
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import untraced_snapshots
from robo_assets.catalog.queries import Answer, ask, column, listed
from robo_assets.catalog.snapshot_records import Snapshot
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.names import counted, some

PRESENT = ""  # no snapshot can have this name

# Each side as facts: (kind, asset, partition, name) -> value. The settings of upstream builds
# count too, and only where both sides have the partition.
_DIFFERENCES = f"""
WITH held AS (
    SELECT snapshot, hash, materialization_id, output_path
    FROM snapshot_files WHERE snapshot IN ($old, $new)
    UNION ALL
    SELECT $new, hash, materialization_id, path FROM files
    WHERE asset IN {listed("assets")} AND ($keys = '[]' OR partition_key IN {listed("keys")})
),
frozen AS MATERIALIZED (
    SELECT snapshot, hash, materialization_id, asset, partition_key,
        IF(folder = '.', output_path, output_path[length(folder) + 2:]) AS place
    FROM held JOIN materializations USING (materialization_id)
),
behind AS MATERIALIZED (
    SELECT s.*, a.ancestor
    FROM (SELECT DISTINCT snapshot, materialization_id, asset, partition_key FROM frozen) s
    JOIN stored.ancestors a ON a.record = s.materialization_id
),
builds AS MATERIALIZED (
    SELECT b.snapshot, m.asset, m.partition_key, m.settings, m.code_version, m.edits
    FROM behind b JOIN stored.materializations m ON m.record = b.ancestor
    QUALIFY count(DISTINCT b.snapshot) OVER (PARTITION BY m.asset, m.partition_key) = 2
),
facts (snapshot, kind, asset, partition_key, name, value) AS (
    SELECT snapshot, 'episode', asset, partition_key, e.episode_id, coalesce(content_hash, '')
    FROM behind b JOIN stored.episodes e ON e.record = b.ancestor
    SEMI JOIN stored.origins o ON o.record = b.materialization_id AND o.episode_id = e.episode_id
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
    SELECT $new, 'pin', NULL, NULL, path, hash FROM raw_files WHERE $new = '{PRESENT}'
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


def snapshot_diff(catalog: DuckDBPyConnection, old: str, new: str, record: Snapshot) -> Answer:
    """`record` is the old one's. The present is what the same command would freeze now."""
    untraced = untraced_snapshots(catalog)
    if problem := untraced.get(old) or untraced.get(new):
        raise RoboAssetsError(problem.message)
    assets = assets_asked_for(catalog, old, record) if new == PRESENT else []
    return ask(catalog, _DIFFERENCES, old=old, new=new, assets=assets, keys=record.partition_keys)


def assets_asked_for(catalog: DuckDBPyConnection, name: str, record: Snapshot) -> list[str]:
    if record.assets is None:
        query = "SELECT unnest(assets) FROM snapshots WHERE snapshot = $name"
        return column(catalog, query, name=name)
    return record.assets or column(catalog, "SELECT DISTINCT asset FROM files")


def in_words(differences: Answer) -> Iterator[str]:
    """A sentence for each asset."""
    partitions: dict[str, dict[str, None]] = defaultdict(dict)
    names: dict[str, dict[tuple[str, str], set[str]]] = defaultdict(lambda: defaultdict(set))
    for kind, change, asset, key, name, _, _ in differences.rows:
        if asset:
            partitions[asset][key] = None
            names[asset][kind, change].add(name)
    for asset, by_change in names.items():
        phrases = [
            f"{counted(len(named), kind)} {change}"
            + (f" ({some(sorted(named))})" if kind == "setting" else "")
            for (kind, change), named in sorted(by_change.items())
            if kind != "files"
        ]
        told = ", ".join(phrases) or "other files, from the same episodes and settings"
        yield f"{asset} [{some(list(partitions[asset]))}]: {told}."
    if pins := sum(kind == "pin" for kind, *_ in differences.rows):
        yield f"{counted(pins, 'raw file')} that a loader reads in place changed."
