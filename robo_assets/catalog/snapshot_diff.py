"""What the records say of a snapshot or of the present outputs, and how two such sides differ."""

import filecmp
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from robo_assets.catalog.differences import Difference
from robo_assets.catalog.findings import untraced_snapshots
from robo_assets.catalog.queries import ask, column, listed
from robo_assets.catalog.snapshot_records import Snapshot
from robo_assets.core.errors import RoboAssetsError
from robo_assets.storage.file_hash import hash_file

PRESENT = ""  # no snapshot can have this name

_HELD = f"""
WITH held AS (
    SELECT hash, materialization_id, output_path, path FROM snapshot_files WHERE snapshot = $name
    UNION ALL
    SELECT hash, materialization_id, path, path FROM files
    WHERE asset IN {listed("assets")} AND ($keys = '[]' OR partition_key IN {listed("keys")})
),
frozen AS MATERIALIZED (
    SELECT hash, materialization_id, asset, partition_key, held.path,
        IF(folder = '.', output_path, output_path[length(folder) + 2:]) AS place
    FROM held JOIN materializations USING (materialization_id)
)
"""
# The settings and edits of upstream builds count too.
_FACTS = f"""{_HELD},
behind AS MATERIALIZED (
    SELECT s.*, a.ancestor
    FROM (SELECT DISTINCT materialization_id, asset, partition_key FROM frozen) s
    JOIN stored.ancestors a ON a.record = s.materialization_id
),
builds AS MATERIALIZED (
    SELECT m.asset, m.partition_key, m.settings, m.code_version, m.edits
    FROM behind b JOIN stored.materializations m ON m.record = b.ancestor
),
facts (kind, asset, partition_key, name, value) AS (
    SELECT 'episode', asset, partition_key, e.episode_id, coalesce(content_hash, '')
    FROM behind b JOIN stored.episodes e ON e.record = b.ancestor
    SEMI JOIN stored.origins o ON o.record = b.materialization_id AND o.episode_id = e.episode_id
    UNION
    SELECT 'setting', asset, partition_key, entry.key, coalesce(entry.value::VARCHAR, 'null')
    FROM (
        SELECT *, unnest(map_entries(from_json(settings, '"MAP(VARCHAR, JSON)"'))) AS entry
        FROM builds
    )
    UNION
    SELECT 'setting', asset, partition_key, 'code_version', code_version FROM builds
    UNION
    SELECT 'edit', asset, partition_key, entry.key, entry.value
    FROM (SELECT *, unnest(map_entries(edits)) AS entry FROM builds)
    UNION
    SELECT 'pin', NULL, NULL, path, hash FROM snapshot_pins WHERE snapshot = $name
    UNION
    SELECT 'pin', NULL, NULL, path, hash FROM raw_files WHERE $name = '{PRESENT}'
    UNION
    SELECT 'files', asset, partition_key, NULL,
        count(*) || ', digest ' || md5(string_agg(place || hash, '' ORDER BY place))[:8]
    FROM frozen GROUP BY asset, partition_key
)
SELECT kind, asset, partition_key, name, string_agg(value, ' ' ORDER BY value)
FROM facts GROUP BY ALL
"""


class HeldFile(NamedTuple):
    path: Path
    hash: str  # as it was built


class Side(NamedTuple):
    facts: dict[tuple[str, str | None, str | None, str | None], str]  # kind, asset, key, name
    files: dict[tuple[str, str], dict[str, HeldFile]]  # by asset and partition, then by place

    def paths(self, asset: str, key: str) -> list[Path]:
        return [file.path for file in self.files[asset, key].values()]


def side_of(
    catalog: DuckDBPyConnection,
    name: str,
    folder: Path,
    assets: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> Side:
    """A snapshot in its `folder`, or else these `assets` and `keys` as they are in that home."""
    if problem := untraced_snapshots(catalog).get(name):
        raise RoboAssetsError(problem.message)
    chosen = {"name": name, "assets": list(assets), "keys": list(keys)}
    files: dict[tuple[str, str], dict[str, HeldFile]] = defaultdict(dict)
    query = f"{_HELD} SELECT asset, partition_key, place, path, hash FROM frozen ORDER BY ALL"
    for asset, key, place, path, content_hash in ask(catalog, query, **chosen).rows:
        files[asset, key][place] = HeldFile(folder / path, content_hash)
    facts = {row[:4]: row[4] for row in ask(catalog, _FACTS, **chosen).rows}
    return Side(facts, dict(files))


def recorded_differences(old: Side, new: Side) -> list[Difference]:
    """Of episodes, edits, settings, pinned raw files and each partition's files."""

    def builds(side: Side) -> set[tuple[str | None, str | None]]:
        return {(asset, key) for kind, asset, key, _ in side.facts if kind == "setting"}

    on_both_sides, rows = builds(old) & builds(new), []
    for fact in old.facts | new.facts:
        kind, asset, key, name = fact
        row = Difference.of(kind, name, old.facts.get(fact), new.facts.get(fact))
        if row.old == row.new:
            continue
        if kind == "pin" and row.change != "changed":  # pins come and go with their episodes
            continue
        if kind in ("setting", "edit") and (asset, key) not in on_both_sides:
            continue
        rows.append(row._replace(asset=asset, partition_key=key))
    rows.sort(key=lambda row: (row.change, row.name or ""))
    rows.sort(key=lambda row: row.kind, reverse=True)
    return rows


def altered_files(old: Side, new: Side) -> Iterator[Difference]:
    """Those that were built alike, and of which one is gone or has been written to since."""
    filecmp.clear_cache()
    for (asset, key), files in old.files.items():
        for place, before in files.items():
            after = new.files.get((asset, key), {}).get(place)
            if after and after.hash == before.hash and not _are_equal(before.path, after.path):
                states = (_state(before), _state(after))
                yield Difference("altered", "changed", asset, key, place, *states)


def _are_equal(one: Path, other: Path) -> bool:
    are_there = one.is_file() and other.is_file()
    return are_there and (one.samefile(other) or filecmp.cmp(one, other, shallow=False))


def _state(file: HeldFile) -> str:
    if not file.path.is_file():
        return "gone"
    return "as built" if hash_file(file.path) == file.hash else "altered"


def assets_asked_for(catalog: DuckDBPyConnection, name: str, record: Snapshot) -> list[str]:
    if record.assets is None:
        query = "SELECT unnest(assets) FROM snapshots WHERE snapshot = $name"
        return column(catalog, query, name=name)
    return record.assets or column(catalog, "SELECT DISTINCT asset FROM files")
