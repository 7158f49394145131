"""Which recording each id in a set's conditions means, where no hash is written beside it.

It means the one that had the id when the id was written. That is worked out once, and kept in
`.robo-assets/set_ids/`.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.core.recipe import Request
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.sets.id_history import IdHistory
from robo_assets.sets.id_literals import conditions, id_literals
from robo_assets.sets.settings import SetsSettings
from robo_assets.table.following import built_at


class Meanings(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    mentions: dict[str, int] = {}  # how often the conditions have each id
    hashes: dict[str, str | None] = {}  # None for an episode that could not be read
    guessed: list[str] = []  # ids that may have been meant for another recording
    guessed_after: str = ""  # the set's last build by then; its next one tells of them


def bare_ids(set_conditions: Iterable[str]) -> Counter[str]:
    literals = (literal for condition in set_conditions for literal in id_literals(condition))
    return Counter(literal.episode_id for literal in literals if not literal.trajectory_hash)


def only_added_or_removed(before: Counter[str], after: Counter[str]) -> bool:
    return before <= after or after <= before


def meanings_file(request: Request[Any]) -> Path:
    scope = request.scope
    table = "sets" if isinstance(scope.settings, SetsSettings) else "so100"
    return scope.home.records / "set_ids" / f"{digest(table, scope.variant, request.name)}.json"


def read_meanings(path: Path) -> Meanings | None:
    return manifests.read(path, Meanings) if path.exists() else None


def keep_meanings(path: Path, meanings: Meanings) -> None:
    with suppress(PermissionError):  # a dry run needs no write access
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, msgspec.json.encode(meanings))


@dataclass(frozen=True)
class SetBuild:
    """A past or the present build of a set."""

    mentions: Counter[str]
    tables: Container[str]  # the materialization ids of those that it is built from
    time: float
    time_before: float  # of the set's build before it


def present_build(request: Request[Any], mentions: Counter[str]) -> SetBuild:
    parents = (parent for group in request.upstream.values() for parent in group)
    tables = {
        parent.manifest.materialization_id
        for parent in parents
        if parent.manifest and parent.condition != "orphaned"
    }
    before = built_at(request.previous) if request.previous else -math.inf
    return SetBuild(mentions, tables, time.time(), before)


def past_builds(request: Request[Any]) -> list[SetBuild]:
    if not (previous := request.previous):
        return []
    builds: list[SetBuild] = []
    for entry in manifests.history(request.scope.home, previous.asset, previous.partition_key):
        manifest = manifests.read_manifest(entry.path)
        mentions = bare_ids(conditions(manifest.fingerprint.settings))
        before = builds[-1].time if builds else -math.inf
        builds.append(SetBuild(mentions, set(manifest.parents), built_at(manifest), before))
    return builds


def after_build(
    meanings: Meanings,
    build: SetBuild,
    history: IdHistory,
    saved_at: float,
    could_be_known: Callable[[str], bool] = lambda episode_id: True,
) -> Meanings:
    """Each id that `meanings` lacks is new in this build. `saved_at` is the config's mtime."""
    hashes = {name: content for name, content in meanings.hashes.items() if name in build.mentions}
    guessed = [name for name in meanings.guessed if name in hashes]
    for name in filter(could_be_known, build.mentions):
        sightings = [] if name in hashes else history.sightings(name)
        built = next((seen for seen in sightings if seen.table in build.tables), None)
        by_then = [seen for seen in sightings if seen.built_at <= min(saved_at, build.time)]
        meant = built
        # The files may have been renumbered between writing the id and building the set.
        if by_then and (not built or history.changed_between(built, saved_at, build.time)):
            meant = by_then[-1]
        if meant is None:
            continue
        hashes[name] = meant.trajectory_hash
        # The id may have been written at any time since the set's build before this one.
        earlier = sum(seen.built_at <= build.time_before for seen in by_then)
        possible = {seen.trajectory_hash for seen in by_then[max(earlier - 1, 0) :]}
        if meant.trajectory_hash and possible - {meant.trajectory_hash, None}:
            guessed.append(name)
    return Meanings(mentions=dict(build.mentions), hashes=hashes, guessed=guessed)
