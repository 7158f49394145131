"""Which episode each line of exclusions.csv or edits.csv stands for now, as ids can move.

Builds and the catalog both ask here.
"""

from collections.abc import Iterable, Mapping, Sequence
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from robo_assets.catalog.assets import SOURCES
from robo_assets.catalog.exclusions import Exclusion
from robo_assets.core.edit import Edit
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import some
from robo_assets.sources.lerobot.hub_cache import present_ids
from robo_assets.table.following import (
    Follower,
    Present,
    Whereabouts,
    bag_of,
    find_present,
    hashes_at,
    listed_in,
)

__all__ = ["Lines", "Present", "exclusion_targets", "present_episodes", "sought"]

Lines = Mapping[str, Exclusion | Edit]  # by the id that each lists

_AGAIN = (
    "Check which episode is meant, and run `robo-assets exclude EPISODE --reason TEXT` or "
    "`robo-assets include EPISODE`."
)


class Target(NamedTuple):
    episode_id: str | None  # None: the episode is gone, and another has its id
    finding: Finding | None = None
    holders: Sequence[str] = ()  # of the line's hash, where it follows none of them
    of_its_bag: Sequence[str] = ()  # under other ids and hashes; the line may mean any of them


class _Meant(NamedTuple):
    lines: Lines  # held, so that no others get their id() while they are cached
    hashes: dict[str, str | None]
    saved_at: float = 0


@cached(LRUCache[int, _Meant](4), lambda _, lines: id(lines), Lock())  # each partition asks
def _meant(home: Home, lines: Lines) -> _Meant:
    """A line without a hash is taken to mean what had its id when its file was last saved."""
    hashes = {listed: line.trajectory_hash for listed, line in lines.items()}
    if not (typed := {listed for listed, content in hashes.items() if not content}):
        return _Meant(lines, hashes)
    is_edits = any(isinstance(line, Edit) for line in lines.values())
    saved_at = (home.edits_file if is_edits else home.exclusions_file).stat().st_mtime
    return _Meant(lines, hashes | hashes_at(home, SOURCES, typed, saved_at), saved_at)


def sought(home: Home, lines: Lines) -> tuple[set[str], set[str]]:
    """The ids and the trajectory hashes by which an episode may be the one that a line means."""
    ids = {*lines, *(present for listed in lines for present in present_ids(listed))}
    return ids, set(filter(None, _meant(home, lines).hashes.values()))


def present_episodes(home: Home, lines: Lines, current: Iterable[Manifest]) -> dict[str, Present]:
    """Those that a line may stand for."""
    return find_present(home, listed_in(current), *sought(home, lines))


def exclusion_targets(
    home: Home, lines: Lines, present: Mapping[str, Present]
) -> dict[str, Target]:
    """By the id that each line lists."""
    resolver = _Resolver(home, lines, present)
    return {
        listed: resolver.by_hash(listed, line.trajectory_hash)
        if line.trajectory_hash
        else resolver.without_hash(listed)
        for listed, line in lines.items()
    }


class _Resolver:
    def __init__(self, home: Home, lines: Lines, present: Mapping[str, Present]) -> None:
        self._present = present
        self._path = home.relative(home.exclusions_file)
        self._by_first_id = {episode.first_id: now for now, episode in present.items()}
        _, self._hashes, self._saved_at = _meant(home, lines)
        self._follower = Follower(home, self._hashes, present)

    def without_hash(self, listed: str) -> Target:
        """For a line that was typed, or written by release 1.0.0 or before the first build."""
        content, episode = self._hashes[listed], self._present.get(listed)
        if not content or (episode and episode.changed_at < self._saved_at):
            return self._by_id(listed)  # it may have been typed for files that no build had read
        target = self.by_hash(listed, content)
        return self._by_id(listed) if target == Target(listed) else target

    def _by_id(self, listed: str) -> Target:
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
        whereabouts = self._follower.follow(listed, content)
        if changed := self._in_changed_bag(listed, content, whereabouts):
            return changed
        outcome, now, holders, unclaimed = whereabouts
        if now != listed:
            cause = f"The episode that was excluded as {listed} is now {now}, and stays out."
            remedy = "The next `exclude` or `include` updates the line."
            return Target(now, info("exclusion_followed", self._path, cause, remedy))
        if outcome in ("found", "unknown"):
            return Target(listed)
        where = f"are those of {some(holders)}" if holders else "are gone"
        cause = f"The states and actions that were excluded as {listed} {where}."
        cause += f" This line does not keep {some(unclaimed)} out." if unclaimed else ""
        if outcome == "taken":
            cause += " Another episode has moved to that id, and is not excluded."
            remedy = _AGAIN if unclaimed else "Delete the line."
            return Target(None, warning("exclusion_outdated", self._path, cause, remedy), holders)
        cause += " What now has that id is new, and stays out." if listed in self._present else ""
        return Target(listed, warning("exclusion_outdated", self._path, cause, _AGAIN), holders)

    def _in_changed_bag(self, listed: str, content: str, whereabouts: Whereabouts) -> Target | None:
        """For a bag that has both another name and other steps, as after it gained a file."""
        if whereabouts.outcome == "found" and whereabouts.episode_id == listed:
            return None
        parts = self._follower.of_the_same_bag(listed, content)
        bags = sorted(set(map(bag_of, parts)))
        unchanged = {bag_of(one) for one in parts if self._present[one].trajectory_hash == content}
        if set(bags) <= {bag_of(listed), *unchanged}:
            return None
        now: str | None = bags[0] + listed.removeprefix(bag_of(listed))
        if len(bags) > 1 or now in self._hashes:  # no two lines may come to list one id
            now = None if whereabouts.outcome == "taken" else listed
        cause = (
            f"The messages that were excluded as {listed} are now in {some(bags)}, whose files or "
            "steps have changed. All of that stays out."
        )
        remedy = "Delete the line, and exclude the episodes that it meant."
        return Target(now, warning("exclusion_outdated", self._path, cause, remedy), (), parts)


def _dataset(episode_id: str) -> str:
    return episode_id.rpartition("#")[0]


def _index(episode_id: str) -> str:
    return episode_id.rpartition("#")[2]
