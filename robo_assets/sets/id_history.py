"""Which recordings each id has stood for, by all builds of the episode tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from robo_assets.core.home import Home
from robo_assets.records import manifests
from robo_assets.storage import stamp_of
from robo_assets.table.following import built_at


class Sighting(NamedTuple):
    """An episode, as one build of its table listed it."""

    built_at: float
    table: str  # that build's materialization id
    path: str
    content_hash: str | None
    trajectory_hash: str | None


class IdHistory:
    """It reads every table that was ever built, but only once it is asked."""

    def __init__(self, home: Home, assets: Sequence[str], ids: set[str]) -> None:
        self._home, self._assets, self._ids = home, assets, ids

    def _all(self) -> Iterator[tuple[str, Sighting]]:
        for asset in self._assets:
            for entry in manifests.entries(self._home, asset):
                table = manifests.read_manifest(entry.path)
                time, build = built_at(table), entry.materialization_id
                for row in table.episodes:
                    # Release 1.0.0 recorded only the content hash of a LeRobot episode.
                    fallback = row.content_hash if row.status == "ok" else None
                    content = row.trajectory_hash or fallback
                    yield row.episode_id, Sighting(time, build, row.path, row.content_hash, content)

    @cached_property
    def _index(self) -> tuple[dict[str, list[Sighting]], dict[str, str], dict[str, set[str]]]:
        """The sightings of the wanted ids; each hash as it is computed now; each hash's ids."""
        by_id, ids = defaultdict(list), defaultdict(set)
        contents: dict[str, str] = {}
        newest: dict[str, tuple[float, str]] = {}
        for episode_id, seen in self._all():
            if episode_id in self._ids:
                by_id[episode_id].append(seen)
            if seen.trajectory_hash:
                ids[seen.trajectory_hash].add(episode_id)
            if seen.trajectory_hash and seen.content_hash:
                contents[seen.trajectory_hash] = seen.content_hash
                own = seen.built_at, seen.trajectory_hash
                newest[seen.content_hash] = max(own, newest.get(seen.content_hash, own))
        return by_id, {old: newest[content][1] for old, content in contents.items()}, ids

    def sightings(self, episode_id: str) -> list[Sighting]:
        """The oldest first."""
        own = sorted(self._index[0].get(episode_id, ()), key=lambda seen: seen.built_at)
        return [
            seen._replace(trajectory_hash=self.renewed(seen.trajectory_hash))
            if seen.trajectory_hash
            else seen
            for seen in own
        ]

    def renewed(self, trajectory_hash: str) -> str:
        """The same files give another hash in a later release, or when read by other columns."""
        return self._index[1].get(trajectory_hash, trajectory_hash)

    def ids_of(self, trajectory_hash: str) -> set[str]:
        return self._index[2].get(trajectory_hash, set())

    def changed_between(self, seen: Sighting, start: float, end: float) -> bool:
        """Whether its file was written, or it or a folder above it was moved, in that time."""
        path = self._home.absolute(seen.path)
        for place in (path, *path.parents):
            if self._home.root.is_relative_to(place):
                break
            with suppress(OSError):
                if start < stamp_of(place).ctime_ns / 1e9 <= end:
                    return True
        return False
