"""What the asset that first reads a kind of recording adds to a recipe."""

from abc import abstractmethod

from msgspec.structs import replace

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.recipe import Recipe, S
from robo_assets.episodes.record import Episode


class EpisodeSource(Recipe[S]):
    @abstractmethod
    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        """The record of one of its catalog rows. `manifest` is its partition's last good build.

        Of a quarantined episode, give what can still be shown. May raise BadInput.
        """


def identified(episode: Episode, row: EpisodeRow) -> Episode:
    """With what only the catalog's row knows: the files do not say which home they are in."""
    return replace(episode, id=row.episode_id, task=row.task, content_hash=row.content_hash)
