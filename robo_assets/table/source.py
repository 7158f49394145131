"""What the asset that first reads a kind of recording adds to a recipe."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from threading import Lock
from typing import TypeVar

from cachetools import LRUCache, cached
from msgspec.structs import replace

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.recipe import Recipe, S, Scope
from robo_assets.episode.record import Episode

T = TypeVar("T")
_KEPT_TABLES = 8


class EpisodeSource(Recipe[S]):
    @abstractmethod
    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        """The record of one of its catalog rows. `manifest` is its partition's last good build.

        Of a quarantined episode, give what can still be shown. May raise BadInput.
        """

    def episodes(
        self, scope: Scope[S], manifest: Manifest, rows: Sequence[EpisodeRow], *, replay: bool
    ) -> dict[str, Episode]:
        """For a set, by id: those of an episode table's `rows` that can be read.

        Each has a rate, an action, and the size and count of each camera. A quarantined one is
        among them if only some of its cameras are at fault. `replay` asks for the rendered
        cameras of a simulated episode that has no pictures.
        """
        raise NotImplementedError(f"{self.asset} is no episode table")


def identified(episode: Episode, row: EpisodeRow) -> Episode:
    """With what only the catalog's row knows: the files do not say which home they are in."""
    return replace(episode, id=row.episode_id, task=row.task, content_hash=row.content_hash)


def cached_by_manifest(read: Callable[[Home, Manifest], T]) -> Callable[[Home, Manifest], T]:
    """For `episode`, which a page calls for each of a table's rows in turn."""
    tables: LRUCache[tuple[Home, str], T] = LRUCache(_KEPT_TABLES)
    keep = cached(tables, lambda home, manifest: (home, manifest.materialization_id), Lock())
    return keep(read)
