"""Thumbnails and action plots of single episodes."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import cv2
import numpy as np

from robo_assets.core.home import Home
from robo_assets.episode.record import ACTION, Episode
from robo_assets.episode.stream import Stream
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.review.report.charts import Trace, traces
from robo_assets.review.report.opening import (
    READ_FAILURES,
    CatalogEpisode,
    failure_note,
    joint_names,
    open_episode,
)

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


class Viewer:
    """Fills a preview of one episode. What cannot be read becomes a note on the page."""

    def __init__(self, home: Home, listed: CatalogEpisode) -> None:
        self._home, self._reader = home, EpisodeReader()
        self.preview = Preview()
        self.episode = Episode()
        with self._noting_failure():
            self.episode = open_episode(home, listed)

    def add_film(self, camera: Stream, *, including: int | None = None) -> None:
        """Evenly spread frames, of which the nearest gives way to the frame `including`.

        Frames count from the episode's first in its file, as in findings.
        """
        film = []
        with self._noting_failure():
            shown = np.unique(self._reader.positions(camera)) - camera.first
            spread = np.linspace(0, len(shown) - 1, min(FILM_FRAMES, len(shown)))
            frames = shown[spread.round().astype(int)]
            if including is not None and len(shown) and including <= shown[-1]:
                frames[np.abs(frames - including).argmin()] = including
            for frame in frames.tolist():
                picture = self._reader.picture(camera, camera.first + frame)
                film.append(Thumbnail(frame, as_uri(as_jpeg(picture))))
        if film:
            self.preview.films.append(Film(camera.name, film))

    def add_actions(self, named_in: str = "") -> None:
        if signal := self.episode.signals.get(ACTION):
            with self._noting_failure():
                values = self._reader.signals(self.episode, ACTION)[ACTION].astype(np.float64)
                self.preview.dimensions = values.shape[1]
                names = joint_names(ACTION, signal.names, values.shape[1])
                self.preview.traces = traces(values, names, named_in)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except READ_FAILURES as failure:
            if (note := failure_note(self._home, failure)) not in self.preview.notes:
                self.preview.notes.append(note)


def as_jpeg(
    rgb: Picture, height: int = THUMBNAIL_HEIGHT, width: int = THUMBNAIL_WIDTH, quality: int = 80
) -> bytes:
    """No larger than that."""
    scale = min(1, height / max(rgb.shape[0], 1), width / max(rgb.shape[1], 1))
    size = max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))
    bgr = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def as_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
