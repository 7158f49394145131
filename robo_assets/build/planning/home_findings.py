"""Findings of the whole home, which no single partition can tell."""

import os
from collections.abc import Iterator, Sequence

from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.build.planning.unrecognised import unrecognised
from robo_assets.catalog.list_encoding import encoding_warning
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.findings import Finding, warning
from robo_assets.core.home import Home, relative_findings
from robo_assets.core.manifest import EpisodeRow, FailedAttempt, Manifest
from robo_assets.core.uris import depth_below_top, is_remote
from robo_assets.pipelines import PIPELINES
from robo_assets.records import manifests
from robo_assets.storage import exists, is_folder
from robo_assets.storage.listing import list_folder


def home_findings(
    inventory: Inventory, statuses: Sequence[PartitionStatus], *, thorough: bool
) -> list[Finding]:
    """`thorough` asks the catalog for duplicates and leaks too, which costs loading DuckDB."""
    findings = [*_unreachable_raw_folders(inventory), *_bypassed_exclusions(inventory, statuses)]
    findings += [*unrecognised(inventory, statuses), *_guessed_encodings(inventory.home)]
    if statuses and (thorough or inventory.exclusions or inventory.edits):
        from robo_assets.catalog.findings import spanning_findings

        try:
            findings += spanning_findings(inventory.home)
        except RoboAssetsError as failure:
            cause = f"Duplicates, leaks, exclusions and edits were not checked. {failure}"
            findings.append(
                warning("catalog_unwritable", inventory.home.catalog_file.name, cause, "")
            )
    return findings


def _unreachable_raw_folders(inventory: Inventory) -> Iterator[Finding]:
    """Those that have no partition to tell of it. A default folder may simply be absent."""
    for pipeline in (pipeline for pipeline in PIPELINES if pipeline.source):
        for variant, scope in inventory.config.scopes(pipeline).items():
            is_meant = scope.settings.raw or os.path.lexists(scope.raw)
            problem = is_meant and not _can_list(scope.raw) and list_folder(scope.raw).problem
            if problem and not inventory.partitions(pipeline.recipes[0].asset, variant):
                table = f"{pipeline.name}.variants.{variant}" if variant else pipeline.name
                yield warning(
                    "raw_unreachable",
                    inventory.home.relative(scope.raw),
                    f"{problem.cause} So [{table}] has nothing to build.",
                    "Check `raw` in the config, the mount and its permissions.",
                )


def _guessed_encodings(home: Home) -> list[Finding]:
    findings: list[Finding] = []
    for path in (home.exclusions_file, home.edits_file):
        if os.path.isfile(path) and (guess := encoding_warning(path)):
            findings.append(guess)
    return relative_findings(home, findings)


def _can_list(folder: os.PathLike[str]) -> bool:
    if is_remote(folder):
        return depth_below_top(os.fspath(folder)) >= 0 and is_folder(folder)
    return is_folder(folder) and os.access(folder, os.R_OK | os.X_OK)


def _bypassed_exclusions(
    inventory: Inventory, statuses: Sequence[PartitionStatus]
) -> Iterator[Finding]:
    """An episode that was renamed has a new id, which a line without a hash does not follow."""
    home, excluded = inventory.home, _excluded_episodes(inventory, statuses)
    by_content = {
        episode.content_hash: episode for episode in excluded.values() if episode.content_hash
    }
    applied = {*inventory.exclusions}.union(
        *(status.manifest.fingerprint.excluded for status in statuses if status.manifest)
    )
    built = (one.manifest for one in statuses if one.manifest and one.outcome != "orphaned")
    tables = inventory.episodes.tables_with(by_content, built) if by_content else []
    # A line that has followed its episode is applied, and says nothing of that one's copies.
    followed = {
        episode.content_hash
        for table in tables
        for episode in table.episodes
        if episode.episode_id in applied and episode.episode_id not in inventory.exclusions
    }
    by_content = {content: row for content, row in by_content.items() if content not in followed}
    for episode in (episode for table in tables for episode in table.episodes):
        duplicate = by_content.get(episode.content_hash or "")
        is_used = episode.status == "ok" and episode.episode_id not in applied
        if duplicate and is_used and _is_same(home, duplicate, episode):
            yield warning(
                "exclusion_bypassed",
                episode.path,
                f"It is excluded as {duplicate.episode_id}, but is used as {episode.episode_id}.",
                "Exclude it under this id too.",
            )


def _is_same(home: Home, old: EpisodeRow, new: EpisodeRow) -> bool:
    """Moved, or read through another raw folder. A lab may well keep one of two duplicates."""
    if not exists(path := home.absolute(old.path)):
        return True
    other_root = old.episode_id.partition("/")[0] != new.episode_id.partition("/")[0]
    return other_root and os.path.realpath(path) == os.path.realpath(home.absolute(new.path))


def _excluded_episodes(
    inventory: Inventory, statuses: Sequence[PartitionStatus]
) -> dict[str, EpisodeRow]:
    excluded: dict[str, EpisodeRow] = {}
    for record in filter(None, _records(inventory, statuses) if inventory.exclusions else ()):
        for episode in record.episodes:
            if episode.episode_id in inventory.exclusions:
                excluded.setdefault(episode.episode_id, episode)
        if len(excluded) == len(inventory.exclusions):
            break
    return excluded


def _records(
    inventory: Inventory, statuses: Sequence[PartitionStatus]
) -> Iterator[Manifest | FailedAttempt | None]:
    """Those at hand first, so that most commands read nothing more."""
    built = (status.manifest for status in statuses if status.manifest)
    yield from inventory.episodes.tables_with(inventory.exclusions, built)
    yield from map(manifests.read_failed_attempt, manifests.failed_attempt_paths(inventory.home))
    yield from inventory.episodes.tables_with(inventory.exclusions, inventory.all_current())
