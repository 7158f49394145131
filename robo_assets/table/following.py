"""Where an episode is now, given the id and the trajectory hash that it once had.

Ids move when a folder is renamed, or when lerobot deletes an episode and renumbers the rest.
Exclusions, edits and the ids in a set's conditions all follow their episodes by this.
"""

import math
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Literal, NamedTuple

from robo_assets.core.home import Home
from robo_assets.core.manifest import FILE_STARTS, RECORDING_HASH, EpisodeRow, Fact, Manifest
from robo_assets.records import manifests
from robo_assets.storage import stamp_of

IN_A_BAG = "in a bag"  # among the `marks` of such an episode


class Present(NamedTuple):
    """An episode whose files are there."""

    trajectory_hash: str | None
    asset: str
    partition_key: str
    first_id: str  # the id under which it was first built
    changed_at: float = math.inf  # its file's ctime, where that was looked at
    bag_hashes: frozenset[str] = frozenset()  # as `bag_hashes` gives them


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


class Listed(NamedTuple):
    """What following needs of a row of the episode table."""

    episode_id: str
    first_seen_as: Fact
    trajectory_hash: str | None
    path: str
    asset: str
    partition_key: str
    bag_hashes: str = ""


def bag_hashes(row: EpisodeRow) -> str:
    """Joined by spaces. A bag keeps some when it gains or loses a file, or is split anew."""
    return " ".join(
        str(row.facts[key]) for key in (RECORDING_HASH, FILE_STARTS) if key in row.facts
    )


def bag_of(episode_id: str) -> str:
    return re.sub(r"#\d+$", "", episode_id)


def trajectory_hashes(manifest: Manifest) -> dict[str, str | None]:
    """Of each episode that the manifest lists."""
    return {row.episode_id: row.trajectory_hash for row in manifest.episodes}


def listed_in(current: Iterable[Manifest]) -> Iterator[Listed]:
    for manifest in current:
        place = manifest.asset, manifest.partition_key
        for row in manifest.episodes:
            first = row.facts.get("first_seen_as")
            yield Listed(
                row.episode_id, first, row.trajectory_hash, row.path, *place, bag_hashes(row)
            )


def marks(manifest: Manifest) -> Iterator[str]:
    """All that a decision may know the episodes of this build by."""
    for row in manifest.episodes:
        first_id = _first_id(row.episode_id, row.facts.get("first_seen_as"))
        yield from filter(None, (row.episode_id, first_id, row.trajectory_hash, row.content_hash))
        if RECORDING_HASH in row.facts or FILE_STARTS in row.facts:
            yield IN_A_BAG


def _first_id(episode_id: str, first_seen_as: Fact) -> str:
    return f"{_namespace(episode_id)}/{first_seen_as}" if first_seen_as else episode_id


def find_present(
    home: Home, rows: Iterable[Listed], ids: Container[str], wanted: Container[str | None]
) -> dict[str, Present]:
    """Those that have or first had one of the `ids`, or have one of the `wanted` hashes.

    Also all episodes of bags, whose ids and hashes may both have changed.
    """
    present = {}
    for episode_id, first, content, path, asset, partition_key, of_bag in rows:
        first_id = _first_id(episode_id, first)
        if of_bag or content in wanted or episode_id in ids or first_id in ids:
            with suppress(OSError):  # its files are gone
                changed_at = stamp_of(home.absolute(path)).ctime_ns / 1e9 or math.inf
                present[episode_id] = Present(
                    content, asset, partition_key, first_id, changed_at, frozenset(of_bag.split())
                )
    return present


def built_at(manifest: Manifest) -> float:
    return datetime.fromisoformat(manifest.finished_at).timestamp()


def hashes_at(
    home: Home, assets: Iterable[str], ids: set[str], time: float
) -> dict[str, str | None]:
    """Of what had each id at that time; else of what had it first afterwards, or last before."""
    then, others = [], []
    for asset in assets:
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
            hashes, age = trajectory_hashes(manifest), time - built_at(manifest)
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
        listed: Mapping[str, str | None],
        present: Mapping[str, Present],
    ) -> None:
        """`listed` has the hash of each id that is to be followed."""
        self._home, self._listed, self._present = home, listed, present
        self._holders: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for episode_id, episode in sorted(present.items(), key=lambda item: item[0]):
            self._holders[_namespace(episode_id), episode.trajectory_hash].append(episode_id)
        self._histories: dict[tuple[str, str], _History] = {}
        self._past_bags: dict[str, dict[str | None, str]] = {}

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

    def of_the_same_bag(self, listed: str, content: str) -> list[str]:
        """The episodes that now come from the messages among which that hash once was."""
        parts = {
            name: episode
            for name, episode in self._present.items()
            if episode.bag_hashes and _namespace(name) == _namespace(listed)
        }
        then: set[str] = set()
        for asset in {episode.asset for episode in parts.values()}:
            then.update(self._past_bag_hashes(asset).get(content, "").split())
        return sorted(name for name, episode in parts.items() if then & episode.bag_hashes)

    def _past_bag_hashes(self, asset: str) -> dict[str | None, str]:
        """By trajectory hash. All builds count, as a renamed folder is another partition."""
        if asset not in self._past_bags:
            self._past_bags[asset] = {
                row.trajectory_hash: bag_hashes(row)
                for entry in manifests.entries(self._home, asset)
                for row in manifests.read_manifest(entry.path).episodes
            }
        return self._past_bags[asset]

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
                hashes = trajectory_hashes(manifests.read_manifest(entry.path))
                for earlier_id, content in hashes.items():
                    ids[content].add(earlier_id)
                    builds[content].add(number)
            self._histories[place] = _History(ids, builds, number)
        return self._histories[place]


def _differ_by_root(one: str, other: str) -> bool:
    """As when `export` is given a further folder, and its ids start higher up."""
    shorter, longer = sorted((name.partition("/")[2] for name in (one, other)), key=len)
    return longer.endswith(f"/{shorter}")
