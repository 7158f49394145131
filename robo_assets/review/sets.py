"""What a set holds, as its last build recorded it."""

from typing import Any

from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import SEVERITY_ORDER
from robo_assets.checks.registry import with_meanings
from robo_assets.config.loading import Config
from robo_assets.core.home import Home
from robo_assets.core.names import partition_key, split_key
from robo_assets.pipelines import SETS, registered_exports
from robo_assets.records import manifests
from robo_assets.review.browsing import DATASET
from robo_assets.review.footage import NotFound
from robo_assets.review.live_catalog import records
from robo_assets.review.opening import joint_names
from robo_assets.review.output_places import places
from robo_assets.review.set_drafts import configured_sets
from robo_assets.sets.index import feature_key
from robo_assets.sets.recipe import TrainingSet

_MOST_PAIRS = 24
_MOST_EXAMPLES = 12
_OF_SET = "asset = $asset AND set_name = $name"


def all_sets(catalog: DuckDBPyConnection, config: Config) -> list[dict[str, Any]]:
    """With those that the config names and no build has made."""
    query = """
        SELECT asset, partition_key AS name, summary->'episodes' AS episodes,
            summary->'frames' AS frames
        FROM materializations
        WHERE is_current AND materialization_id IN (SELECT record FROM stored.set_entries)
        ORDER BY asset DESC, name
    """
    built = records(catalog, query)
    named = [
        {"asset": TrainingSet.asset, "name": partition_key(variant, name)}
        for variant, scope in config.scopes(SETS).items()
        for name in scope.settings.sets
    ]
    for entry in built:
        is_named = any(other.items() <= entry.items() for other in named)
        entry["is_removed"] = entry["asset"] == TrainingSet.asset and not is_named
    return built + [
        entry for entry in named if not any(entry.items() <= other.items() for other in built)
    ]


def describe_set(
    catalog: DuckDBPyConnection, config: Config, asset: str, name: str
) -> dict[str, Any]:
    key = {"asset": asset, "name": name}
    listed = [entry for entry in all_sets(catalog, config) if key.items() <= entry.items()]
    if not listed:
        raise NotFound(f"This home has no set {name}.")
    query = f"""
        SELECT rule, severity, count(*) AS count, min(message, {_MOST_EXAMPLES}) AS messages
        FROM findings
        WHERE asset = $asset AND partition_key = $name AND severity <> 'info'
        GROUP BY rule, severity ORDER BY {SEVERITY_ORDER}, rule
    """
    findings = with_meanings(records(catalog, query, **key))
    described: dict[str, Any] = key | {"findings": findings}
    described["is_removed"] = listed[0].get("is_removed", False)
    if asset == TrainingSet.asset:
        described["outputs"] = _outputs(config, name)
        # A variant is changed through the table of its set.
        table = split_key(name)[1]
        described["table"] = table if table in configured_sets(config) else None
    return described | _built(catalog, config.home, key)


def _outputs(config: Config, key: str) -> list[dict[str, Any]]:
    """The set's exports, built or only asked for, and then the set itself."""
    variant, name = split_key(key)
    scope = config.scopes(SETS).get(variant)
    settings = scope.settings.sets.get(name) if scope else None
    titles = {asset: export.title or asset for asset, export in registered_exports().items()}
    outputs = []
    for asset, title in (titles | {TrainingSet.asset: "In place, with PyTorch"}).items():
        manifest = manifests.current(config.home, asset, key)
        if manifest or (settings and asset in settings.export):
            own = places(config.home, manifest) if manifest else []
            outputs.append({"asset": asset, "title": title, "places": own})
    return outputs


def _built(catalog: DuckDBPyConnection, home: Home, key: dict[str, str]) -> dict[str, Any]:
    if (manifest := manifests.current(home, key["asset"], key["name"])) is None:
        return {}
    settings, memory = manifest.fingerprint.settings, manifest.memory
    shares = {
        title: records(
            catalog,
            f"""
            SELECT coalesce({column}, '') AS name, count(*) AS episodes,
                sum(num_steps / coalesce($fps, fps)) AS seconds
            FROM (SELECT episode_id, num_steps FROM set_episodes WHERE {_OF_SET} AND reason IS NULL)
            JOIN episodes USING (episode_id) GROUP BY 1 ORDER BY seconds DESC, name
            """,
            fps=manifest.summary.get("fps"),
            **key,
        )
        for title, column in (("task", "task"), ("dataset", DATASET), ("robot", "robot"))
    }
    left_out = f"""
        SELECT reason, count(*) AS count, min(episode_id, {_MOST_EXAMPLES}) AS examples
        FROM set_episodes WHERE {_OF_SET} AND reason IS NOT NULL GROUP BY reason ORDER BY 2 DESC, 1
    """
    pairs = f"""
        WITH members AS (
            SELECT episode_id, {DATASET} AS dataset FROM episodes WHERE episode_id IN (
                SELECT episode_id FROM set_episodes WHERE {_OF_SET} AND reason IS NULL
            )
        )
        SELECT *, count(*) OVER () AS pairs
        FROM near_duplicates JOIN members USING (episode_id)
        JOIN (SELECT episode_id, content_hash FROM episodes) USING (episode_id)
        JOIN members AS originals (original_id, original_dataset) USING (original_id)
        ORDER BY share DESC, episode_id LIMIT {_MOST_PAIRS}
    """
    return {
        "where": settings.get("where", ""),
        "summary": manifest.summary,
        "shares": shares,
        "ranges": _ranges(memory),
        "cameras": memory.get("cameras", []),
        "recorded_cameras": memory.get("recorded_cameras", []),
        "left_out": records(catalog, left_out, **key),
        "near_duplicates": records(catalog, pairs, **key),
    }


def _ranges(memory: dict[str, Any]) -> list[dict[str, Any]]:
    """For each joint of the state and of the action: every dataset's low and high end."""
    datasets = memory.get("ranges", {})
    joints = []
    for signal in sorted(next(iter(datasets.values()), {"lows": {}})["lows"], reverse=True):
        count = max(len(own["lows"][signal]) for own in datasets.values())
        names = memory["joint_names"].get(feature_key(signal), ())[:count]
        for joint, name in enumerate(joint_names(signal, names, count)):
            ends = [
                (dataset, own["lows"][signal][joint], own["highs"][signal][joint])
                for dataset, own in datasets.items()
                if joint < len(own["lows"][signal])  # a padded robot has fewer
            ]
            joints.append({"signal": signal, "name": name, "datasets": ends})
    return joints
