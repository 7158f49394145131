"""Inputs that were lost, not deleted. They never shrink or change a dataset without --prune."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.errors import TransientError
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import counted
from robo_assets.core.recipe import Recipe, Request
from robo_assets.core.uris import as_path, is_remote
from robo_assets.records.summaries import outline
from robo_assets.storage import exists, file_status, is_present
from robo_assets.storage.listing import lost, unreadable
from robo_assets.table.source import EpisodeSource


def all_gone(sources: Sequence[InputFiles], previous: Manifest) -> bool:
    supporting = {source.id for source in sources if source.supporting}
    had_files = any(one.first_file for one in outline(previous).inputs if one.id not in supporting)
    return had_files and not any(source.files for source in sources if not source.supporting)


def first_files(home: Home, previous: Manifest) -> list[str]:
    """One file of each input that had any."""
    inputs = outline(previous).inputs
    return [home.absolute_text(one.first_file) for one in inputs if one.first_file]


def denied(home: Home, previous: Manifest) -> Finding | None:
    """Recordings that this account may not look at only seem to be gone."""
    for path in first_files(home, previous):
        try:
            file_status(path)
        except PermissionError as cause:
            return unreadable(path, cause)
        except OSError:
            continue
    return None


def refuse_lost_mount(sources: Sequence[InputFiles], previous: Manifest | None) -> None:
    """A deleted episode leaves nothing behind; a lost mount leaves its folder or its link."""
    records = outline(previous).inputs if previous else ()
    had_files = {record.id for record in records if record.first_file}
    emptied = [
        source
        for source in sources
        if source.id in had_files and not source.files and not source.supporting
    ]
    if emptied:
        more = f" So has {counted(len(emptied) - 1, 'other')}." if len(emptied) > 1 else ""
        cause = f"It has become empty or unreachable, as after a lost mount.{more}"
        raise TransientError.of(lost(emptied[0].path, cause))


def refuse_lost_files(
    recipe: EpisodeSource[Any], request: Request[Any], previous: Manifest
) -> None:
    """For an episode or a dataset that is still there, but lacks files that it had."""
    hashes = {record.id: record.content_hash for record in outline(previous).inputs}
    differing = [
        source
        for source in request.inputs
        if hashes.get(source.id) not in (None, source.content_hash) and not source.supporting
    ]
    records = {record.id: record for record in previous.inputs} if differing else {}
    unused = previous.left_out
    missing: list[str] = []
    for source in differing:
        record = records[source.id]
        if source.id in unused or source.id in request.excluded:
            continue
        # By name within the source, which in a Hugging Face cache moves with each commit.
        before = {
            os.path.normpath(
                source.path / os.path.relpath(as_path(path), as_path(record.path))
            ): content
            for path, _, content in record.files
        }
        now = {file.path: file.hash for file in source.files}
        gone = [path for path in before if path not in now and not _is_readable(path)]
        kept = before.keys() & now.keys()
        changed = any(before[path] != now[path] for path in kept) or not kept
        if gone:
            dangling = list(filter(_is_behind_dangling_link, gone))
            missing += dangling or recipe.lost_files(request.scope, source, gone, changed=changed)
    if missing:
        more = f" So {'is' if len(missing) == 2 else 'are'} {len(missing) - 1:,} more."
        cause = "The last build read it, and now it is missing or unreachable."
        raise TransientError.of(lost(missing[0], cause + more * (len(missing) > 1)))


def _is_readable(path: str) -> bool:
    return exists(path) if is_remote(path) else os.access(path, os.R_OK)


def _is_behind_dangling_link(path: str) -> bool:
    nearest = next(filter(is_present, (Path(path), *Path(path).parents)))
    return not exists(nearest)


def refuse_lost_upstream(recipe: Recipe[Any], request: Request[Any], previous: Manifest) -> None:
    """For episodes of the last build whose own partition is gone, or could not be read just now."""
    parents = [parent for group in request.upstream.values() for parent in group]
    absent = [
        parent
        for parent in parents
        if parent.is_transient or (parent.condition == "orphaned" and not recipe.keeps_orphans)
    ]
    if not absent:
        return
    used = {origin.episode_id for output in previous.files for origin in output.origins}
    used -= request.excluded.keys()
    tables = [parent.manifest for parent in parents if parent.manifest and parent.condition == "ok"]
    moved = {episode.content_hash for table in tables for episode in table.episodes}
    for parent in absent:
        episodes = parent.manifest.episodes if parent.manifest else []
        count = sum(row.episode_id in used and row.content_hash not in moved for row in episodes)
        if parent.manifest and count:
            why = f"it failed: {parent.reason}" if parent.failure else "its files are gone."
            cause = f"The last build took {counted(count, 'episode')} from here, and {why}"
            finding = lost(request.scope.home.absolute(parent.manifest.inputs[0].path), cause)
            remedy = parent.failure.remedy if parent.failure else finding.remedy
            raise TransientError(finding.rule, finding.path, cause, remedy)
