"""A few frames of an episode, and plots of its actions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from robo_assets.core.home import Home
from robo_assets.episode.record import ACTION, Episode
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.review.opening import (
    READ_FAILURES,
    CatalogEpisode,
    failure_note,
    joint_names,
    open_episode,
)
from robo_assets.review.summaries.charts import Trace, traces
from robo_assets.review.thumbnails import as_jpeg, as_uri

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


class Previewer:
    """Fills a preview of one episode. What cannot be read becomes a note in it."""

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
