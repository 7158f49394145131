"""Recognises an episode that has been built before under another dataset's name or another index.

The validation split is drawn from the first such name, so that an episode never changes sides.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from robo_assets.core.manifest import TRAJECTORY_HASH, EpisodeRow, Manifest
from robo_assets.core.names import partition_key
from robo_assets.core.recipe import Request, Scope
from robo_assets.records import manifests
from robo_assets.sources.lerobot.discovery import collection

FIRST_SEEN_AS, COPY_OF = "first_seen_as", "copy_of"
_REMAPPED_HASH = "remapped_hash"  # of the state and the action as they are read now


def with_first_hashes(
    request: Request[Any], asset: str, episodes: Sequence[EpisodeRow]
) -> list[EpisodeRow]:
    """An episode keeps its trajectory hash when other columns become its state or its action.

    Its exclusion, its edits and its side of the split follow that hash.
    """
    scope, previous = request.scope, request.previous
    tables = [previous] if previous else scope.once("former", lambda: _former_tables(scope, asset))
    rows = (row for table in tables for row in table.episodes if _REMAPPED_HASH in row.facts)
    first = {row.facts[_REMAPPED_HASH]: row.facts[TRAJECTORY_HASH] for row in rows}
    before = {row.episode_id: row for row in previous.episodes} if previous else {}
    then = previous.input_files(scope.home) if previous else {}
    now = {file.path: file.hash for file in request.inputs[0].files}
    kept = []
    for episode in episodes:
        own, earlier = episode.facts.get(TRAJECTORY_HASH), before.get(episode.episode_id)
        lasting = first.get(own, own)
        if earlier and episode.path in then and then[episode.path][1] == now.get(episode.path):
            is_same = scope.home.absolute_text(earlier.path) == episode.path
            lasting = earlier.facts.get(TRAJECTORY_HASH, lasting) if is_same else lasting
        facts = {TRAJECTORY_HASH: lasting, _REMAPPED_HASH: own} if own and lasting != own else {}
        kept.append(replace(episode, facts=episode.facts | facts))
    return kept


def with_first_names(
    request: Request[Any], asset: str, episodes: Sequence[EpisodeRow]
) -> list[EpisodeRow]:
    """Adds the fact `first_seen_as`, `<dataset>#<index>`, where that is not the present name.

    A newcomer whose like was built in another dataset gets that one's name as `copy_of`.
    """
    scope, previous = request.scope, request.previous
    folder = scope.home.relative(request.inputs[0].path)
    tables = [previous] if previous else []
    if not previous or not all(map(_hashes, previous.episodes)):
        tables += scope.once("former", lambda: _former_tables(scope, asset))
    by_hash: dict[str, list[EpisodeRow]] = defaultdict(list)
    # Of several commits that were built, the one that is read now counts.
    for table in sorted(
        tables, key=lambda one: (one is not previous, one.inputs[0].path != folder)
    ):
        for episode in table.episodes:
            for content in _hashes(episode):
                by_hash[content].append(episode)
    before = {episode.episode_id: episode for episode in previous.episodes} if previous else {}

    named = []
    for episode in episodes:
        earlier = before.get(episode.episode_id)
        in_place = _first_name(earlier or episode)
        known = [row for content in _hashes(episode) for row in by_hash.get(content, ())]
        same = min(
            known,
            key=lambda row: (_first_name(row) != in_place, COPY_OF in row.facts),
            default=None,
        )
        if not _hashes(episode) or (not same and earlier and not _hashes(earlier)):
            same = earlier  # it is quarantined, or was
        elif same and same is not before.get(same.episode_id):
            taken = scope.once("taken", lambda: _names_in_use(scope, asset))
            if (_hashes(same)[-1], _first_name(same)) in taken:
                same = None  # that episode lives on in another dataset, and this is its copy
        if same:
            facts = {FIRST_SEEN_AS: _first_name(same), COPY_OF: same.facts.get(COPY_OF)}
        else:
            others = scope.once("built", lambda: _split_names(scope, asset))
            facts = {COPY_OF: next(filter(None, map(others.get, _hashes(episode))), None)}
        own = _first_name(episode)
        defaults = {FIRST_SEEN_AS: own, COPY_OF: facts.get(FIRST_SEEN_AS, own)}
        new = {key: name for key, name in facts.items() if name not in (None, defaults[key])}
        named.append(replace(episode, facts={**episode.facts, **new}))
    return named


def _hashes(episode: EpisodeRow) -> list[str]:
    """Release 1.0.0 recorded only the first."""
    hashes = (episode.content_hash, episode.facts.get(TRAJECTORY_HASH))
    return [str(content) for content in hashes if content]


def _first_name(episode: EpisodeRow) -> str:
    facts = episode.facts
    return str(facts.get(FIRST_SEEN_AS) or f"{facts['dataset']}#{facts['episode_index']}")


def _present_keys(scope: Scope[Any]) -> list[str]:
    return [partition_key(scope.variant, name) for name in collection(scope).datasets]


def _former_tables(scope: Scope[Any], asset: str) -> list[Manifest]:
    """The last table of each dataset that is no longer there by its name, the latest first."""
    present = set(map(manifests.slot, _present_keys(scope)))
    tables = {}
    for entry in reversed(list(manifests.entries(scope.home, asset))):
        if (slot := entry.path.parent.name) not in present and slot not in tables:
            table = manifests.read_manifest(entry.path)
            if not table.retired:
                tables[slot] = table
    ours = (table for table in tables.values() if table.variant_and_name[0] == scope.variant)
    return sorted(ours, key=lambda table: table.finished_at, reverse=True)


def _names_in_use(scope: Scope[Any], asset: str) -> set[tuple[str, str]]:
    """Each hash of the present datasets' episodes, with its first name."""
    tables = (manifests.current(scope.home, asset, key) for key in _present_keys(scope))
    rows = (episode for table in tables if table for episode in table.episodes)
    return {(content, _first_name(row)) for row in rows for content in _hashes(row)}


def _split_names(scope: Scope[Any], asset: str) -> dict[str, str]:
    """By hash. A dataset's table before the last counts too: this build may have replaced it."""
    names: dict[str, str] = {}
    for _, entries in groupby(manifests.entries(scope.home, asset), lambda one: one.path.parent):
        for table in (manifests.read_manifest(entry.path) for entry in list(entries)[-2:]):
            for episode in table.episodes if table.variant_and_name[0] == scope.variant else ():
                for content in _hashes(episode):
                    names.setdefault(
                        content, str(episode.facts.get(COPY_OF) or _first_name(episode))
                    )
    return names
