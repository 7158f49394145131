"""Search by text and by example, for the review page, the command and `Home.search`."""

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock

import xxhash
from duckdb import DuckDBPyConnection

from robo_assets.catalog import open_catalog
from robo_assets.catalog.lookup import episodes_named, unknown_episode
from robo_assets.catalog.queries import ask
from robo_assets.config.loading import load_config
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import counted, printable
from robo_assets.records import manifests
from robo_assets.search.encoder import encoder_of
from robo_assets.search.model import find_model
from robo_assets.search.ranking import EmbeddedFrames, Hit
from robo_assets.search.settings import ASSET, PARTITION, SUGGESTED_MODEL
from robo_assets.search.vector_file import read_vectors

__all__ = ["Hit", "Results", "Search", "SearchUnavailable"]

_BUILD = f"`robo-assets build {ASSET}`"
# Clips and strips list no streams, and all of their cameras are in colour.
_WITH_PICTURES = """
    SELECT episode_id, content_hash, cameras, num_frames FROM stored.chosen_episodes
    WHERE num_cameras > 0
        AND (streams IS NULL OR list_contains([stream.kind FOR stream IN streams], 'image'))
"""


class SearchUnavailable(RoboAssetsError):
    """The vectors that a search needs are not there. A build makes them."""


@dataclass(frozen=True)
class Results:
    hits: list[Hit]  # every embedded episode once, best first
    unsearched: int  # present episodes with pictures that the last build has not embedded

    @property
    def caveat(self) -> str:
        """What to tell the user of the episodes that were not searched, if there are any."""
        if not self.unsearched:
            return ""
        return (
            f"Not searched: {counted(self.unsearched, 'episode')} with pictures. {_BUILD} adds "
            "new ones, but no clips, strips or episodes that cannot be read."
        )


@dataclass(frozen=True)
class _Build:
    materialization_id: str
    model: str
    model_version: str
    frames: EmbeddedFrames


class Search:
    """Keeps the model and the vectors loaded, and notices a new build. Threads may share it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._loading = Lock()
        self._loaded: _Build | None = None

    @property
    def is_on(self) -> bool:
        """Whether the config names a model. This loads nothing."""
        return load_config(self._home).search_model is not None

    def by_text(self, text: str) -> Results:
        """Ranks each episode by its frame that fits the text best."""
        name = self._model_name()
        if not text.strip() or printable(text) != text:
            raise UsageError("The text is blank or not UTF-8. Say what the pictures should show.")
        build, model = self._last_build(), find_model(self._home, name)
        if model.version != build.model_version:
            raise SearchUnavailable(
                f"{self._home.config_file}: The model {name} is not the one that made the vectors "
                f"({build.model} at {build.model_version[:8]}). Run {_BUILD}."
            )
        query = encoder_of(model).text(text)
        with open_catalog(self._home) as catalog:
            embedded, unsearched = _present(catalog, build.frames)
        return Results(build.frames.ranked(query, embedded), unsearched)

    def like(self, episode_id: str) -> Results:
        """Ranks by likeness to one episode, which comes first. Its raw path will do as its id."""
        self._model_name()
        frames = self._last_build().frames
        with open_catalog(self._home) as catalog:
            embedded, unsearched = _present(catalog, frames)
            if episode_id not in embedded:
                episode_id = self._one_episode(catalog, episode_id)
        if episode_id not in embedded:
            raise SearchUnavailable(
                f"{episode_id} has no vectors. If it is new or has changed, run {_BUILD}. Clips, "
                "strips and episodes without readable colour pictures get none."
            )
        hits = frames.ranked(frames.vectors[embedded[episode_id]], embedded)
        hits.sort(key=lambda hit: hit.episode_id != episode_id)  # a copy has the same score
        return Results(hits, unsearched)

    def _model_name(self) -> str:
        name = load_config(self._home).search_model
        if name is None:
            raise UsageError(
                f"{self._home.config_file}: Search is not on. Add the table [search] with "
                f'model = "{SUGGESTED_MODEL}" to a home\'s config, and run {_BUILD}.'
            )
        return name

    def _one_episode(self, catalog: DuckDBPyConnection, typed: str) -> str:
        named = episodes_named(catalog, self._home, typed)
        if not named:
            raise unknown_episode(catalog, typed)
        if len(named) > 1:
            raise UsageError(f"{typed} holds {len(named):,} episodes. Name one, as {named[0]}.")
        return named[0]

    def _last_build(self) -> _Build:
        with self._loading:
            history = manifests.history(self._home, ASSET, PARTITION)
            known = self._loaded
            if known and history and history[-1].materialization_id == known.materialization_id:
                return known
            manifest = manifests.current(self._home, ASSET, PARTITION)
            if manifest is None:
                raise SearchUnavailable(
                    f"{self._home.root}: No episode has been embedded yet. Run {_BUILD}."
                )
            self._loaded = _load(self._home, manifest)
            return self._loaded


def _load(home: Home, manifest: Manifest) -> _Build:
    """Parquet has no checksum, and a commit replaces the file before the manifest."""
    stored = manifest.files[0].file
    path = home.absolute(stored.path)
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        content = b""
    if xxhash.xxh3_128_hexdigest(content) != stored.hash:
        raise SearchUnavailable(
            f"{path}: It is missing, or not as it was built. If a build is under way, search "
            f"again. Otherwise run `robo-assets build {ASSET} --force`."
        )
    model, version = manifest.memory["model"], manifest.memory["model_version"]
    frames = EmbeddedFrames(*read_vectors(content))
    return _Build(manifest.materialization_id, model, version, frames)


def _present(
    catalog: DuckDBPyConnection, frames: EmbeddedFrames
) -> tuple[Mapping[str, slice], int]:
    """The rows of each of the catalog's episodes that has some, and how many have none."""
    episodes = ask(catalog, _WITH_PICTURES).rows
    embedded = {}
    for episode_id, content_hash, cameras, num_steps in episodes:
        if rows := frames.rows_of(episode_id, content_hash, cameras or (), num_steps or 0):
            embedded[episode_id] = rows
    return embedded, len(episodes) - len(embedded)
