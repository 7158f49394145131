"""Records as rows of the `stored` tables in schema.sql."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from robo_assets.catalog import snapshot_records
from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.core.findings import Finding, error, in_variant
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.names import printable, split_key
from robo_assets.core.shard import Shard
from robo_assets.pipelines import PIPELINES
from robo_assets.records import manifests
from robo_assets.table.columns import values_of
from robo_assets.table.source import EpisodeTable

# Each is a table's name with values by column, or a shard whose rows go into `episodes`.
Rows = Iterator[tuple[str, dict[str, Any]] | Shard]


def manifest_rows(path: Path) -> Rows:
    manifest = manifests.read_manifest(path)
    yield (
        "materializations",
        {
            **_partition(manifest.asset, manifest.partition_key),
            "variant": manifest.variant_and_name[0],
            "run_id": manifest.run_id,
            "finished_at": manifest.finished_at,
            "settings": manifest.fingerprint.settings,
            "code_version": manifest.fingerprint.code_version,
            "data_version": manifest.data_version,
            "retired": manifest.retired,
            "folder": manifest.fingerprint.folder,
            "parents": manifest.parents,
            "unchosen_tables": manifest.unchosen_tables,
            "edits": manifest.fingerprint.edits,
            "excluded": manifest.fingerprint.excluded,
            "summary": manifest.summary,
            "layout": manifest.layout and manifest.layout.items,
        },
    )
    for output in manifest.files:
        name = output.file.path
        yield "files", {"path": name, "bytes": output.file.bytes, "hash": output.file.hash}
        for origin in output.origins:
            row = {"output_path": name, "episode_id": origin.episode_id, "source_path": origin.path}
            yield "origins", row
        for frames in output.frames:
            yield "frames", {"output_path": name, **asdict(frames)}
    for source in manifest.inputs:
        for name, size, content_hash in source.files:
            yield "inputs", {"path": name, "bytes": size, "hash": content_hash}
    for entry in manifest.set_entries:
        yield "set_entries", asdict(entry)
    for episode_id in manifest.memory.get("validation", ()):
        yield "held_out", {"episode_id": episode_id}
    yield from manifest.shards
    yield from _observations(
        manifest.unsharded_episodes,
        in_variant(manifest.variant_and_name[0], manifest.findings),
    )


def lineage_rows(home: Home, path: Path) -> Rows:
    """Of a manifest in a snapshot's folder. One damaged snapshot must not stop every query."""
    try:
        damaged = [one.path for one in manifests.read_manifest(path).shards if not one.is_intact]
    except RoboAssetsError:
        damaged = [str(path)]
    if not damaged:
        yield from manifest_rows(path)
    cause = "It is missing or damaged, so a build behind the snapshot is unknown."
    remedy = f"Copy it again from where the snapshot came, and delete {home.catalog_file.name}."
    findings = [error("snapshot_damaged", home.relative(name), cause, remedy) for name in damaged]
    yield from _observations([], findings)


def failed_attempt_rows(path: Path) -> Rows:
    if failed_attempt := manifests.read_failed_attempt(path):
        partition = _partition(failed_attempt.asset, failed_attempt.partition_key)
        yield "setbacks", {**partition, "held": failed_attempt.kind == "held"}
        yield from _observations(
            failed_attempt.episodes,
            in_variant(split_key(failed_attempt.partition_key)[0], failed_attempt.findings),
        )


def asset_rows() -> Rows:
    for pipeline in PIPELINES:
        for recipe in pipeline.recipes:
            values = {
                "asset": recipe.asset,
                "source": pipeline.source,
                "is_episode_table": isinstance(recipe, EpisodeTable),
                "honours_edits": recipe.honours_edits,
            }
            yield "assets", values | dataclasses.asdict(recipe.trainer_use)


def head_rows(heads: Mapping[str, bool]) -> Rows:
    for materialization_id, changing in heads.items():
        yield "heads", {"materialization_id": materialization_id, "changing": changing}


def borrowed_rows(materialization_ids: Sequence[str]) -> Rows:
    for materialization_id in materialization_ids:
        yield "borrowed", {"materialization_id": materialization_id}


def snapshot_rows(home: Home, path: Path) -> Rows:
    named = {"snapshot": printable(path.parent.name), "path": home.relative(path.parent)}
    try:
        snapshot = snapshot_records.read(path)
    except BadInput as failure:  # one snapshot must not stop every query
        yield "snapshots", named
        yield from _observations([], [replace(failure.finding, path=home.relative(path))])
        return
    yield "snapshots", {**named, "created_at": snapshot.created_at}
    for file in snapshot.files:
        place = home.relative(os.path.join(path.parent, file.path))
        yield "snapshot_files", {**asdict(file), **named, "path": place}


def _partition(asset: str, partition_key: str) -> dict[str, str]:
    return {"asset": asset, "partition_key": partition_key, "variant": split_key(partition_key)[0]}


def _observations(episodes: Sequence[EpisodeRow], findings: Sequence[Finding]) -> Rows:
    """`episodes` are those that no shard holds."""
    for episode in episodes:
        yield "episodes", values_of(episode) | {"is_overruled": False}
    for finding in findings:
        yield "findings", {**asdict(finding), "message": finding.message}
