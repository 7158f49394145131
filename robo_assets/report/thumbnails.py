"""Thumbnails and action plots of single episodes."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import cv2
import numpy as np

from robo_assets.core.errors import FindingError, RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow
from robo_assets.episodes.reader import EpisodeReader, Picture
from robo_assets.episodes.record import ACTION, Episode, ShardTrack, Track
from robo_assets.episodes.source import EpisodeSource
from robo_assets.pipelines import PIPELINES
from robo_assets.report.charts import Trace, traces
from robo_assets.store import manifests

THUMBNAIL_HEIGHT = 160
THUMBNAIL_WIDTH = 256
FILM_FRAMES = 4


@dataclass(frozen=True)
class Thumbnail:
    position: int
    uri: str


@dataclass(frozen=True)
class Film:
    camera: str
    thumbnails: list[Thumbnail]


@dataclass
class Preview:
    films: list[Film] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    dimensions: int = 0
    notes: list[str] = field(default_factory=list)  # on what could not be read


@dataclass(frozen=True)
class CatalogEpisode:
    """Columns of `shown`."""

    episode_id: str
    source: str
    task: str
    path: str
    num_frames: int | None
    asset: str
    partition_key: str
    status: str


class Viewer:
    """Fills a preview of one episode. What cannot be read becomes a note on the page."""

    def __init__(self, home: Home, listed: CatalogEpisode) -> None:
        self._home, self._reader = home, EpisodeReader()
        self.preview = Preview()
        self.episode = Episode()
        with self._noting_failure():
            episode = _open_episode(home, listed)
            if listed.status != "ok" and any(isinstance(t, ShardTrack) for t in episode.cameras):
                raise RoboAssetsError(
                    f"{listed.path}: A strip's pictures come from its shards, "
                    "and no shard holds this file as it is now."
                )
            self.episode = episode

    def add_film(self, track: Track, *, including: int | None = None) -> None:
        """Evenly spread frames, of which the nearest gives way to the frame `including`.

        Frames count from the episode's first in its file, as in findings.
        """
        film = []
        with self._noting_failure():
            shown = np.unique(self._reader.positions(track)) - track.first
            spread = np.linspace(0, len(shown) - 1, min(FILM_FRAMES, len(shown)))
            frames = shown[spread.round().astype(int)]
            if including is not None and len(shown) and including <= shown[-1]:
                frames[np.abs(frames - including).argmin()] = including
            for frame in frames.tolist():
                picture = self._reader.picture(track, track.first + frame)
                film.append(Thumbnail(frame, _as_uri(picture)))
        if film:
            self.preview.films.append(Film(track.camera, film))

    def add_actions(self, named_in: str = "") -> None:
        if signal := self.episode.signals.get(ACTION):
            with self._noting_failure():
                values = self._reader.signals(self.episode, ACTION)[ACTION].astype(np.float64)
                count = self.preview.dimensions = values.shape[1]
                numbered = [f"action[{number}]" for number in range(count)]
                names = signal.names if len(signal.names) == count else numbered
                self.preview.traces = traces(values, names, named_in)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except FindingError as failure:
            note = f"{self._home.relative(failure.finding.path)}: {failure.finding.cause}"
        except RoboAssetsError as failure:
            note = str(failure)
        except OSError as failure:
            note = f"{self._home.relative(failure.filename or '')}: {failure.strerror}."
        except (LookupError, ValueError):
            note = "Its files are not laid out as the catalog says."
        else:
            return
        if note not in self.preview.notes:
            self.preview.notes.append(note)


def _open_episode(home: Home, listed: CatalogEpisode) -> Episode:
    recipes = (recipe for pipeline in PIPELINES for recipe in pipeline.recipes)
    source = next((recipe for recipe in recipes if recipe.asset == listed.asset), None)
    if not isinstance(source, EpisodeSource):
        return Episode()
    manifest = manifests.current(home, listed.asset, listed.partition_key)
    rows = (
        (row for row in manifest.episodes if row.episode_id == listed.episode_id)
        if manifest
        else iter(())
    )
    unbuilt = EpisodeRow(
        listed.episode_id, listed.source, listed.task, listed.path, listed.num_frames, None
    )
    return source.episode(home, next(rows, unbuilt), manifest)


def _as_uri(rgb: Picture) -> str:
    height, width = rgb.shape[:2]
    scale = min(1, THUMBNAIL_HEIGHT / max(height, 1), THUMBNAIL_WIDTH / max(width, 1))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    bgr = cv2.resize(np.ascontiguousarray(rgb[..., ::-1]), size, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
