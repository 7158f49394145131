"""From a row of the catalog to its episode's record, for the report and the review page."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path

from robo_assets.catalog.assets import SOURCES
from robo_assets.core.errors import FindingError, RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.episode.record import Episode
from robo_assets.readers import reader_class
from robo_assets.records import manifests

# What showing an episode can raise, as it may be quarantined or its files changed.
READ_FAILURES = (RoboAssetsError, OSError, LookupError, ValueError)


@dataclass(frozen=True)
class CatalogEpisode:
    """Columns of `episodes`."""

    episode_id: str
    source: str
    task: str
    path: str
    num_frames: int | None
    asset: str
    partition_key: str
    status: str
    content_hash: str | None


EPISODE_COLUMNS = ", ".join(f"e.{column.name}" for column in fields(CatalogEpisode))


def open_episode(home: Home, listed: CatalogEpisode) -> Episode:
    if not (source := SOURCES.get(listed.asset)):
        return Episode()
    history = manifests.history(home, listed.asset, listed.partition_key)
    manifest, rows = _built(history[-1].path) if history else (None, {})
    unbuilt = EpisodeRow(
        listed.episode_id, listed.source, listed.task, listed.path, listed.num_frames, None
    )
    episode = source.episode(home, rows.get(listed.episode_id, unbuilt), manifest)
    cut = (camera for camera in episode.cameras if reader_class(camera.data.reader).reads_outputs)
    if any(not camera.count or listed.status not in ("ok", "excluded") for camera in cut):
        raise RoboAssetsError(
            f"{listed.path}: A strip's pictures come from its shards, "
            "and no shard holds this file as it is now."
        )
    return episode


@lru_cache(maxsize=8)
def _built(path: Path) -> tuple[Manifest | None, dict[str, EpisodeRow]]:
    """A manifest never changes."""
    if (manifest := manifests.read_manifest(path)).retired:
        return None, {}
    return manifest, {row.episode_id: row for row in manifest.episodes}


def failure_note(home: Home, failure: Exception) -> str:
    match failure:
        case FindingError(finding=finding):
            return f"{home.relative(finding.path)}: {finding.cause}"
        case RoboAssetsError():
            return str(failure)
        case OSError():
            return f"{home.relative(failure.filename or '')}: {failure.strerror}."
    return "Its files are not laid out as the catalog says."


def joint_names(signal: str, names: Sequence[str], count: int) -> Sequence[str]:
    return names if len(names) == count else [f"{signal}[{number}]" for number in range(count)]
