"""Which episode each line of exclusions.csv or edits.csv stands for now, as ids can move.

Builds and the catalog both ask here.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from robo_assets.catalog.assets import RECIPES
from robo_assets.catalog.exclusions import Exclusion
from robo_assets.core.edit import Edit
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import some
from robo_assets.store import manifests

Lines = Mapping[str, Exclusion | Edit]  # by the id that each lists

_AGAIN = "Check which episode is meant, and run `exclude` or `include` on it."


class Present(NamedTuple):
    """An episode whose files are there."""

    trajectory_hash: str | None
    asset: str
    partition_key: str
    first_id: str  # the id under which it was first built


class Target(NamedTuple):
    episode_id: str | None  # None: the episode is gone, and another has its id
    finding: Finding | None = None
    holders: Sequence[str] = ()  # of the line's hash, where it follows none of them


def trajectory_hashes(manifest: Manifest) -> dict[str, str | None]:
    """Of each episode that the manifest lists."""
    if (recipe := RECIPES.get(manifest.asset)) is None:
        return {}
    inputs = {record.id: record.files for record in manifest.inputs}
    hashes: dict[str, str | None] = {}
    for episode in manifest.episodes:
        files = {path: content for path, _, content in inputs.get(episode.episode_id, ())}
        recorded = episode.facts.get("trajectory_hash")
        derived = recipe.trajectory_hash(episode.content_hash, files)
        hashes[episode.episode_id] = recorded if isinstance(recorded, str) else derived
    return hashes


def present_ids(episode_id: str) -> list[str]:
    """What an id that an earlier release gave may have become, the likeliest last."""
    return [present for recipe in RECIPES.values() for present in recipe.present_ids(episode_id)]


def present_episodes(home: Home, lines: Lines, current: Iterable[Manifest]) -> dict[str, Present]:
    """Those that a line may stand for."""
    ids = {*lines, *(present for listed in lines for present in present_ids(listed))}
    wanted = {line.trajectory_hash for line in lines.values() if line.trajectory_hash}
    present = {}
    for manifest in current:
        hashes = trajectory_hashes(manifest)
        for row in manifest.episodes:
            first = row.facts.get("first_seen_as")
            first_id = f"{_namespace(row.episode_id)}/{first}" if first else row.episode_id
            content = hashes.get(row.episode_id)
            matters = content in wanted or row.episode_id in ids or first_id in ids
            if matters and os.path.exists(home.absolute(row.path)):
                place = manifest.asset, manifest.partition_key
                present[row.episode_id] = Present(content, *place, first_id)
    return present


def exclusion_targets(
    home: Home, lines: Lines, present: Mapping[str, Present]
) -> dict[str, Target]:
    """By the id that each line lists."""
    resolver = _Resolver(home, lines, present)
    return {
        listed: resolver.by_hash(listed, line.trajectory_hash)
        if line.trajectory_hash
        else resolver.by_id(listed)
        for listed, line in lines.items()
    }


def _namespace(episode_id: str) -> str:
    """Another raw folder may lead to the same recording, and is curated by itself."""
    return episode_id.partition("/")[0]


class _History(NamedTuple):
    """Of one partition, by trajectory hash."""

    ids: dict[str | None, set[str]]
    builds: dict[str | None, set[int]]  # that had it, numbered in order
    last_build: int


class _Resolver:
    def __init__(self, home: Home, lines: Lines, present: Mapping[str, Present]) -> None:
        self._home, self._lines, self._present = home, lines, present
        self._path = home.relative(home.exclusions_file)
        self._by_first_id = {episode.first_id: now for now, episode in present.items()}
        self._holders: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for episode_id, episode in sorted(present.items(), key=lambda item: item[0]):
            self._holders[_namespace(episode_id), episode.trajectory_hash].append(episode_id)
        self._histories: dict[tuple[str, str], _History] = {}

    def by_id(self, listed: str) -> Target:
        """For a line that was typed, or written by release 1.0.0."""
        if episode := self._present.get(listed):
            if episode.first_id == listed or _index(episode.first_id) == _index(listed):
                return Target(listed)
            cause = (
                f"The line for {listed} has no trajectory_hash, and that episode was "
                f"{episode.first_id} before its dataset was renumbered. It is excluded."
            )
            if moved := self._by_first_id.get(listed):
                cause += f" The episode that had this id is now {moved}, and the line misses it."
            return Target(listed, warning("exclusion_outdated", self._path, cause, _AGAIN))
        renamed = [now for now in present_ids(listed) if now in self._present]
        if present_ids(listed) and listed in self._by_first_id:
            return Target(self._by_first_id[listed])
        if renamed and _dataset(self._present[renamed[-1]].first_id) != _dataset(listed):
            return Target(renamed[-1])
        return Target(listed)

    def by_hash(self, listed: str, content: str) -> Target:
        holders = self._holders.get((_namespace(listed), content), [])
        if listed in holders:
            return Target(listed)
        unclaimed = [
            holder
            for holder in holders
            if holder not in self._lines or self._lines[holder].trajectory_hash != content
        ]
        episode = self._present.get(listed)
        same = self._without_copies(holders, listed)
        if len(same) == 1 and same[0] in unclaimed and not self._is_copy(same[0], listed, content):
            cause = f"The episode that was excluded as {listed} is now {same[0]}, and stays out."
            remedy = "The next `exclude` or `include` updates the line."
            return Target(same[0], info("exclusion_followed", self._path, cause, remedy))
        if not unclaimed and not (episode and episode.trajectory_hash):
            return Target(listed)
        where = f"are those of {some(holders)}" if holders else "are gone"
        cause = f"The states and actions that were excluded as {listed} {where}."
        cause += f" This line does not keep {some(unclaimed)} out." if unclaimed else ""
        if episode and self._had_another_id(listed, episode):
            cause += " Another episode has moved to that id, and is not excluded."
            remedy = _AGAIN if unclaimed else "Delete the line."
            return Target(None, warning("exclusion_outdated", self._path, cause, remedy), holders)
        cause += " What now has that id is new, and stays out." if episode else ""
        return Target(listed, warning("exclusion_outdated", self._path, cause, _AGAIN), holders)

    def _without_copies(self, holders: list[str], listed: str) -> list[str]:
        """Those first built under the listed id, and then those that only changed their root."""
        holders = [one for one in holders if self._present[one].first_id == listed] or holders
        return [one for one in holders if _differ_by_root(one, listed)] or holders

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


def _dataset(episode_id: str) -> str:
    return episode_id.rpartition("#")[0]


def _index(episode_id: str) -> str:
    return episode_id.rpartition("#")[2]
