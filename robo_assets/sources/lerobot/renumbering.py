"""Recognises an episode that has been built before under another dataset's name or another index.

The validation split is drawn from the first such name, so that an episode never changes sides.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.manifest import TRAJECTORY_HASH, EpisodeRow, Manifest
from robo_assets.core.names import partition_key
from robo_assets.core.recipe import Request, Scope
from robo_assets.records import manifests
from robo_assets.records.hash_index import HashIndex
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
        elif same and same is not before.get(same.episode_id) and _is_in_use(scope, asset, same):
            same = None  # that episode lives on in another dataset, and this is its copy
        if same:
            facts = {FIRST_SEEN_AS: _first_name(same), COPY_OF: same.facts.get(COPY_OF)}
        else:
            others = (_split_name(scope, asset, content) for content in _hashes(episode))
            facts = {COPY_OF: next(filter(None, others), None)}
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


def _present_slots(scope: Scope[Any]) -> set[str]:
    keys = (partition_key(scope.variant, name) for name in collection(scope).datasets)
    return scope.once("present slots", lambda: set(map(manifests.slot, keys)))


def _former_tables(scope: Scope[Any], asset: str) -> list[Manifest]:
    """The last table of each dataset that is no longer there by its name, the latest first."""
    present = _present_slots(scope)
    tables = {}
    for entry in reversed(list(manifests.entries(scope.home, asset))):
        if (slot := entry.path.parent.name) not in present and slot not in tables:
            table = manifests.read_manifest(entry.path)
            if not table.retired:
                tables[slot] = table
    ours = (table for table in tables.values() if table.variant_and_name[0] == scope.variant)
    return sorted(ours, key=lambda table: table.finished_at, reverse=True)


def _is_in_use(scope: Scope[Any], asset: str, episode: EpisodeRow) -> bool:
    """Whether an episode of a present dataset has its hash and its first name."""
    content, first_name = _hashes(episode)[-1], _first_name(episode)
    return any(
        _first_name(row) == first_name
        for *_, last in _index(scope, asset).histories(content)
        if last.parent.name in _present_slots(scope)
        for row in _rows_with(scope, last, content)
    )


def _split_name(scope: Scope[Any], asset: str, content: str) -> str | None:
    """A dataset's table before the last counts too: this build may have replaced it."""
    paths = (path for history in _index(scope, asset).histories(content) for path in history)
    row = next((row for path in paths for row in _rows_with(scope, path, content)), None)
    return str(row.facts.get(COPY_OF) or _first_name(row)) if row else None


def _index(scope: Scope[Any], asset: str) -> HashIndex:
    def hashes_of(table: Manifest) -> Iterator[str]:
        return (content for row in table.episodes for content in _hashes(row))

    return scope.once("built", partial(HashIndex, scope.home, asset, "episodes", hashes_of))


def _rows_with(scope: Scope[Any], path: Path, content: str) -> Sequence[EpisodeRow]:
    """Of the table that this manifest lists, if it is of the scope's variant."""

    def by_hash() -> dict[str, list[EpisodeRow]]:
        table, rows = manifests.read_manifest(path), defaultdict(list)
        for row in table.episodes if table.variant_and_name[0] == scope.variant else ():
            for one in _hashes(row):
                rows[one].append(row)
        return rows

    return scope.once(f"rows of {path}", by_hash).get(content, ())
