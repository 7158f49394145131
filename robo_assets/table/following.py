"""Where an episode is now, given the id and the trajectory hash that it once had.

Ids move when a folder is renamed, or when lerobot deletes an episode and renumbers the rest.
Exclusions, edits and the ids in a set's conditions all follow their episodes by this.
"""

import math
import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any, Literal, NamedTuple

from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Recipe
from robo_assets.records import manifests

Recipes = Mapping[str, Recipe[Any]]  # by asset


class Present(NamedTuple):
    """An episode whose files are there."""

    trajectory_hash: str | None
    asset: str
    partition_key: str
    first_id: str  # the id under which it was first built
    changed_at: float = math.inf  # its file's ctime, where that was looked at


class Whereabouts(NamedTuple):
    """`outcome` is one of:

    found: `episode_id` has the hash.
    unknown: nothing can be said, as no episode has the id, or one that cannot be read.
    taken: it cannot be followed, and another known episode has moved to its id.
    lost: it cannot be followed, and whatever has its id is new.
    """

    outcome: Literal["found", "unknown", "taken", "lost"]
    episode_id: str
    holders: Sequence[str] = ()  # of the hash, where it follows none of them
    unclaimed: Sequence[str] = ()  # those of them that are not listed themselves


def trajectory_hashes(manifest: Manifest, recipes: Recipes) -> dict[str, str | None]:
    """Of each episode that the manifest lists."""
    if (recipe := recipes.get(manifest.asset)) is None:
        return {}
    inputs = {record.id: record.files for record in manifest.inputs}
    hashes: dict[str, str | None] = {}
    for episode in manifest.episodes:
        files = {path: content for path, _, content in inputs.get(episode.episode_id, ())}
        recorded = episode.facts.get("trajectory_hash")
        derived = recipe.trajectory_hash(episode.content_hash, files)
        hashes[episode.episode_id] = recorded if isinstance(recorded, str) else derived
    return hashes


def find_present(
    home: Home,
    recipes: Recipes,
    current: Iterable[Manifest],
    ids: Container[str],
    wanted: Container[str | None],
) -> dict[str, Present]:
    """Those that have or first had one of the `ids`, or have one of the `wanted` hashes."""
    present = {}
    for manifest in current:
        hashes = trajectory_hashes(manifest, recipes)
        for row in manifest.episodes:
            first = row.facts.get("first_seen_as")
            first_id = f"{_namespace(row.episode_id)}/{first}" if first else row.episode_id
            content = hashes.get(row.episode_id)
            matters = content in wanted or row.episode_id in ids or first_id in ids
            if matters:
                place = manifest.asset, manifest.partition_key
                with suppress(OSError):  # its files are gone
                    changed_at = os.stat(home.absolute(row.path)).st_ctime
                    present[row.episode_id] = Present(content, *place, first_id, changed_at)
    return present


def built_at(manifest: Manifest) -> float:
    return datetime.fromisoformat(manifest.finished_at).timestamp()


def hashes_at(home: Home, recipes: Recipes, ids: set[str], time: float) -> dict[str, str | None]:
    """Of what had each id at that time; else of what had it first afterwards, or last before."""
    then, others = [], []
    for asset in recipes:
        for _, group in groupby(manifests.entries(home, asset), lambda entry: entry.path.parent):
            paths = [entry.path for entry in group]
            count = bisect(paths, time, key=lambda path: built_at(manifests.read_manifest(path)))
            if count:
                then.append(paths.pop(count - 1))
            others += paths
    found: dict[str, str | None] = {}
    for paths in (then, others):
        wanted, sightings = ids - found.keys(), []
        for manifest in map(manifests.read_manifest, paths if wanted else ()):
            hashes, age = trajectory_hashes(manifest, recipes), time - built_at(manifest)
            sightings += [
                (age >= 0, abs(age), name, hashes[name]) for name in wanted & hashes.keys()
            ]
        for *_, name, content in sorted(sightings, key=lambda sighting: sighting[:2]):
            found.setdefault(name, content)
    return found


def _namespace(episode_id: str) -> str:
    """Another raw folder may lead to the same recording, and is curated by itself."""
    return episode_id.partition("/")[0]


class _History(NamedTuple):
    """Of one partition, by trajectory hash."""

    ids: dict[str | None, set[str]]
    builds: dict[str | None, set[int]]  # that had it, numbered in order
    last_build: int


class Follower:
    def __init__(
        self,
        home: Home,
        recipes: Recipes,
        listed: Mapping[str, str | None],
        present: Mapping[str, Present],
    ) -> None:
        """`listed` has the hash of each id that is to be followed."""
        self._home, self._recipes, self._listed, self._present = home, recipes, listed, present
        self._holders: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for episode_id, episode in sorted(present.items(), key=lambda item: item[0]):
            self._holders[_namespace(episode_id), episode.trajectory_hash].append(episode_id)
        self._histories: dict[tuple[str, str], _History] = {}

    def follow(self, listed: str, content: str) -> Whereabouts:
        holders = self._holders.get((_namespace(listed), content), [])
        if listed in holders:
            return Whereabouts("found", listed)
        unclaimed = [holder for holder in holders if self._listed.get(holder) != content]
        episode = self._present.get(listed)
        same = self._without_copies(holders, listed)
        if len(same) == 1 and same[0] in unclaimed and not self._is_copy(same[0], listed, content):
            return Whereabouts("found", same[0])
        if not unclaimed and not (episode and episode.trajectory_hash):
            return Whereabouts("unknown", listed)
        if episode and self._had_another_id(listed, episode):
            return Whereabouts("taken", listed, holders, unclaimed)
        return Whereabouts("lost", listed, holders, unclaimed)

    def _without_copies(self, holders: list[str], listed: str) -> list[str]:
        """Those first built under the listed id, then those that only changed their root, and
        then those that kept their own name in a folder that was renamed."""
        holders = [one for one in holders if self._present[one].first_id == listed] or holders
        holders = [one for one in holders if _differ_by_root(one, listed)] or holders
        own_name = listed.rpartition("/")[2]
        return [one for one in holders if one.endswith(f"/{own_name}")] or holders

    def _is_copy(self, holder: str, listed: str, content: str) -> bool:
        """It lies elsewhere, while the listed episode was recorded again among its old fellows."""
        episode = self._present.get(listed)
        if not episode or episode.partition_key == self._present[holder].partition_key:
            return False
        _, builds, last = self._history(episode)
        then = max(builds.get(content, ()), default=last)
        has_fellows = any({then, last} <= numbers for key, numbers in builds.items() if key)
        return has_fellows and not self._had_another_id(listed, episode)

    def _had_another_id(self, episode_id: str, episode: Present) -> bool:
        return bool(self._history(episode).ids[episode.trajectory_hash] - {episode_id})

    def _history(self, episode: Present) -> _History:
        place = episode.asset, episode.partition_key
        if place not in self._histories:
            ids, builds, number = defaultdict(set), defaultdict(set), 0
            for number, entry in enumerate(manifests.history(self._home, *place)):
                hashes = trajectory_hashes(manifests.read_manifest(entry.path), self._recipes)
                for earlier_id, content in hashes.items():
                    ids[content].add(earlier_id)
                    builds[content].add(number)
            self._histories[place] = _History(ids, builds, number)
        return self._histories[place]


def _differ_by_root(one: str, other: str) -> bool:
    """As when `export` is given a further folder, and its ids start higher up."""
    shorter, longer = sorted((name.partition("/")[2] for name in (one, other)), key=len)
    return longer.endswith(f"/{shorter}")
