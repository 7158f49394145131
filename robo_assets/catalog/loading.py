"""Records as rows of the `stored` tables in schema.sql."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from robo_assets.catalog import snapshot_records
from robo_assets.catalog.assets import RECIPES
from robo_assets.catalog.edit_targets import edit_targets
from robo_assets.catalog.exclusion_targets import (
    Lines,
    Present,
    exclusion_targets,
    present_episodes,
)
from robo_assets.catalog.exclusions import Exclusion
from robo_assets.checks.near_duplicates import SIGNATURE
from robo_assets.core.edit import Edit
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, in_variant
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.names import printable, split_key
from robo_assets.episode.robots import robot_of
from robo_assets.pipelines import PIPELINES
from robo_assets.records import manifests
from robo_assets.table.following import trajectory_hashes
from robo_assets.table.source import EpisodeSource

Rows = Iterator[tuple[str, dict[str, Any]]]  # a table's name, and values by column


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
    yield from _observations(
        manifest.episodes,
        in_variant(manifest.variant_and_name[0], manifest.findings),
        trajectory_hashes(manifest, RECIPES),
    )


def failed_attempt_rows(path: Path) -> Rows:
    if failed_attempt := manifests.read_failed_attempt(path):
        partition = _partition(failed_attempt.asset, failed_attempt.partition_key)
        yield "setbacks", {**partition, "held": failed_attempt.kind == "held"}
        yield from _observations(
            failed_attempt.episodes,
            in_variant(split_key(failed_attempt.partition_key)[0], failed_attempt.findings),
            {},
        )


def asset_rows() -> Rows:
    declared = ["is_episode_table", "read_in_place", "copies_demos", "has_validation_share"]
    declared += ["splits_by_folder", "why_not_excludable", "honours_edits"]
    for pipeline in PIPELINES:
        for recipe in pipeline.recipes:
            values = {name: getattr(recipe, name) for name in ("asset", *declared)}
            yield "assets", {"source": pipeline.source, **values}


def head_rows(heads: Mapping[str, bool]) -> Rows:
    for materialization_id, changing in heads.items():
        yield "heads", {"materialization_id": materialization_id, "changing": changing}


def borrowed_rows(materialization_ids: Sequence[str]) -> Rows:
    for materialization_id in materialization_ids:
        yield "borrowed", {"materialization_id": materialization_id}


def _present(home: Home, lines: Lines) -> dict[str, Present]:
    sources = [asset for asset, recipe in RECIPES.items() if isinstance(recipe, EpisodeSource)]
    built = (manifest for asset in sources for manifest in manifests.all_current(home, asset))
    return present_episodes(home, lines, built) if lines else {}


def _list_file(home: Home, path: Path) -> dict[str, str]:
    saved_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return {"path": home.relative(path), "saved_at": saved_at.isoformat()}


def edit_rows(home: Home, edits: Mapping[str, Edit]) -> Rows:
    file = _list_file(home, home.edits_file) if edits else {}
    present = _present(home, edits)
    for listed, now, edit, finding in edit_targets(home, edits, present):
        row = {"listed_as": listed, "episode_id": now, "has_files": now in present, **file}
        yield (
            "edits",
            {**(asdict(finding) if finding else {}), **row, **asdict(edit), "words": str(edit)},
        )


def exclusion_rows(home: Home, lines: Mapping[str, Exclusion]) -> Rows:
    file = _list_file(home, home.exclusions_file) if lines else {}
    present = _present(home, lines)
    for listed, (now, finding, _) in exclusion_targets(home, lines, present).items():
        row = {"listed_as": listed, "episode_id": now, "has_files": now in present, **file}
        doubt = asdict(finding) if finding else {}
        yield "exclusions", {**doubt, **row, **lines[listed]._asdict()}


def snapshot_rows(home: Home, path: Path) -> Rows:
    named = {"snapshot": printable(path.parent.name), "path": home.relative(path.parent)}
    try:
        snapshot = snapshot_records.read(path)
    except BadInput as failure:  # one snapshot must not stop every query
        yield "snapshots", named
        yield from _observations([], [replace(failure.finding, path=home.relative(path))], {})
        return
    yield "snapshots", {**named, "created_at": snapshot.created_at}
    for file in snapshot.files:
        place = home.relative(os.path.join(path.parent, file.path))
        yield "snapshot_files", {**asdict(file), **named, "path": place}


def _partition(asset: str, partition_key: str) -> dict[str, str]:
    return {"asset": asset, "partition_key": partition_key, "variant": split_key(partition_key)[0]}


def _observations(
    episodes: Sequence[EpisodeRow], findings: Sequence[Finding], hashes: Mapping[str, str | None]
) -> Rows:
    for episode in episodes:
        if SIGNATURE in episode.facts:  # too long to show among the facts
            episode = replace(episode, facts=dict(episode.facts))
            signature = episode.facts.pop(SIGNATURE)
            yield "signatures", {"episode_id": episode.episode_id, SIGNATURE: signature}
        content, robot = hashes.get(episode.episode_id), robot_of(episode.facts)
        row = {"trajectory_hash": content, **episode.facts, **asdict(episode), "robot": robot}
        yield "episodes", row
    for finding in findings:
        yield "findings", {**asdict(finding), "message": finding.message}
