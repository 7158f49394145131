"""The episodes whose exclusion or edit can change a set."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Request
from robo_assets.records import manifests
from robo_assets.sets.id_literals import conditions
from robo_assets.sets.named_episodes import NamedEpisodes
from robo_assets.sets.settings import SetsSettings
from robo_assets.sets.where import matching_ids
from robo_assets.table.source import EpisodeTable

_TEXT_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", re.DOTALL)
_SUBQUERY_OR_WINDOW = re.compile(r"\b(select|from|over)\b", re.IGNORECASE)


def own_episodes(
    request: Request[SetsSettings], sources: Sequence[EpisodeTable[Any]], folder: Path
) -> set[str] | None:
    """Those that `where` chooses, as edited or as recorded. None means that any may count."""
    settings = request.scope.settings.sets[request.name]
    if any(map(_compares_episodes, conditions(msgspec.to_builtins(settings)))):
        return None
    parents = (parent for source in sources for parent in request.upstream[source.asset])
    tables = [parent.manifest for parent in parents if parent.manifest]
    # An edit of a task or a label may be just what takes an episode out of the set.
    changes_columns = any(edit.task or edit.labels for edit in request.edits.values())
    own: set[str] = set()
    try:
        where = NamedEpisodes(request, sources, folder, settings.where).as_now(settings.where)
        for edits in (request.edits, {}) if changes_columns else ({},):
            own.update(*matching_ids(where, tables, edits, folder).values())
    except BadInput:  # the build will fail with it, and say so
        return None
    return own | _quarantined_members(request, tables, request.excluded.keys() - own)


def _compares_episodes(condition: str) -> bool:
    """With a subquery or a window, an edit of one episode can decide about another."""
    return bool(_SUBQUERY_OR_WINDOW.search(_TEXT_OR_COMMENT.sub(" ", condition)))


def _quarantined_members(
    request: Request[SetsSettings], tables: Sequence[Manifest], ids: set[str]
) -> set[str]:
    """Those of `ids` that the set once took, and that may since lack the columns that chose them.

    An export does not let such an episode go until its set knows that it is excluded.
    """
    quarantined = {name for table in tables for name in table.left_out if name in ids}
    if not (quarantined and request.previous):
        return set()
    builds = manifests.history(
        request.scope.home, request.previous.asset, request.previous.partition_key
    )
    entries = (one for build in builds for one in manifests.read_manifest(build.path).set_entries)
    return quarantined.intersection(entry.episode_id for entry in entries if entry.reason is None)
