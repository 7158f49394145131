"""The `episodes.parquet` of format version 1, which is shown until its dataset's next build."""

from threading import Lock

import msgspec
from cachetools import LRUCache, cached

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.episode.record import Episode
from robo_assets.formats.parquet import read_rows
from robo_assets.sources.lerobot.description import Description
from robo_assets.sources.lerobot.reading import Reading, described
from robo_assets.table.mapping import FileMapping

_KEPT_TABLES = 8


def stored_episode(home: Home, row: EpisodeRow, manifest: Manifest) -> Episode:
    """It is empty if the table does not say how to read it."""
    if not (reading := _readings(home, manifest).get(row.episode_id)):
        return Episode()
    dataset = str(home.absolute(manifest.inputs[0].path))
    shared = msgspec.convert(manifest.memory, Description)
    return described(dataset, shared, reading, row, FileMapping(), {})


@cached(
    LRUCache[str, dict[str, Reading]](_KEPT_TABLES),
    lambda home, manifest: manifest.materialization_id,
    Lock(),
)
def _readings(home: Home, manifest: Manifest) -> dict[str, Reading]:
    table = read_rows(home.absolute(manifest.files[0].file.path), ["episode_id", "reading"])
    cells = zip(table["episode_id"].to_pylist(), table["reading"].to_pylist(), strict=True)
    return msgspec.convert({name: cell for name, cell in cells if cell}, dict[str, Reading])
