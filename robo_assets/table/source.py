"""The assets that list episodes, and the episode tables among them, from which sets take theirs."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, ClassVar

from cachetools import LRUCache, cached
from msgspec.structs import replace

from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.recipe import Recipe, S, Scope
from robo_assets.episode.record import Episode
from robo_assets.readers import reader_class
from robo_assets.table import version_1
from robo_assets.table.described import Described
from robo_assets.table.inspection import Inspection
from robo_assets.table.reading import Repeats, StoredEpisode, decoded, stored_episodes

if TYPE_CHECKING:
    from robo_assets.readers.base import Picture

_KEPT_TABLES = 8


class EpisodeSource(Recipe[S]):
    """The asset that first reads a kind of recording. Its builds list the episodes."""

    settles_whole: ClassVar[bool] = False  # sensors wait for all of a partition's inputs

    @abstractmethod
    def inputs(self, scope: Scope[S], name: str, previous: Manifest | None) -> Sequence[InputFiles]:
        """The partition's raw files, in the groups in which they arrive. May raise BadInput."""

    @abstractmethod
    def recognised(self, scope: Scope[S]) -> Iterable[Path]:
        """The raw files and folders that it reads, or reports on. Users are told of all others."""

    def covers(self, scope: Scope[S], name: str) -> bool:
        """False for a partition that narrowing leaves aside: it is neither built nor pruned."""
        return True

    def is_superseded(self, scope: Scope[S], name: str) -> bool:
        """True for a partition whose recordings another one now stands for: it is withdrawn."""
        return False

    def lost_files(
        self, scope: Scope[S], source: Input, gone: Sequence[str], *, changed: bool
    ) -> Sequence[str]:
        """Which of the files that an input had at the last build, and now lacks, it still needs.

        `changed` says that its other files differ, as when it has been recorded again.
        """
        return () if changed else gone

    def trajectory_hash(self, recording: Input) -> str | None:
        """Of an input that is one episode, so that decisions can follow it before it is built."""
        return recording.content_hash

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        """What can be shown of an episode, also of a quarantined one. May raise BadInput.

        `manifest` is its partition's last good build.
        """
        stored = _kept_episodes(home, manifest).get(row.episode_id) if manifest else None
        return _as_recorded(decoded(home, stored, row, Repeats())) if stored else Episode()


class EpisodeTable(EpisodeSource[S]):
    """It only checks and lists episodes, excluded ones too. Sets take theirs from such assets."""

    format = "parquet"

    def episodes(
        self, scope: Scope[S], manifest: Manifest, rows: Sequence[EpisodeRow], *, replay: bool
    ) -> dict[str, Episode]:
        """For a set, by id: those of `rows` that can be read. It opens no raw file.

        Each has a rate, an action, and the size and count of each camera. A quarantined one is
        among them if only some of its cameras are at fault. `replay` asks for the rendered
        cameras of a simulated episode that has no pictures.
        """
        stored, repeats = stored_episodes(manifest), Repeats()
        usable = (row for row in rows if row.episode_id in stored)
        episodes = (decoded(scope.home, stored[row.episode_id], row, repeats) for row in usable)
        return {
            episode.id: _with_meshes(scope, episode) if replay else _as_recorded(episode)
            for episode in episodes
        }

    def inspect(self, scope: Scope[S], name: str) -> Iterable[Inspection]:
        """What one partition's recordings hold, for `inspect`. It writes nothing."""
        return ()

    def read(self, scope: Scope[S], name: str) -> Iterator[Described | Finding]:
        """One partition's episodes, each checked as it is asked for. It writes nothing.

        A bare finding is about no single episode. May raise BadInput.
        """
        raise NotImplementedError(f"{self.asset} is read only in a home")

    def exported_from(self, scope: Scope[S], name: str, episode: Episode) -> str | None:
        """The id of the raw episode, if this is an episode of an export of ours."""
        return None

    def pictures(self, scope: Scope[S], manifest: Manifest) -> "Sequence[Picture]":
        from robo_assets.readers.episode_reader import evenly_spread, first_pictures

        spread = evenly_spread([row for row in manifest.episodes if row.status == "ok"])
        return first_pictures(list(self.episodes(scope, manifest, spread, replay=False).values()))


def identified(episode: Episode, row: EpisodeRow) -> Episode:
    """With what only the catalog's row knows: the files do not say which home they are in."""
    return replace(episode, id=row.episode_id, task=row.task, content_hash=row.content_hash)


@cached(
    LRUCache[str, dict[str, StoredEpisode]](_KEPT_TABLES),
    lambda home, manifest: manifest.materialization_id,
    Lock(),
)
def _kept_episodes(home: Home, manifest: Manifest) -> dict[str, StoredEpisode]:
    """A page asks for each of a table's episodes in turn."""
    if manifest.shards:
        return stored_episodes(manifest)
    texts = version_1.episodes_json(home, manifest)
    return {episode_id: StoredEpisode(text) for episode_id, text in texts.items()}


def _with_meshes(scope: Scope[Any], episode: Episode) -> Episode:
    """Tells its replayed cameras where the config says that meshes lie."""
    folders = [str(scope.path(folder)) for folder in getattr(scope.settings, "asset_folders", ())]
    return episode.with_cameras(
        reader_class(camera.data.reader).with_asset_folders(camera, folders)
        if camera.is_rendered
        else camera
        for camera in episode.cameras
    )


def _as_recorded(episode: Episode) -> Episode:
    return episode.with_cameras(camera for camera in episode.cameras if not camera.is_rendered)
