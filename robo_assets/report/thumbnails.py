"""Thumbnails and action plots of single episodes."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import cv2
import numpy as np
from duckdb import DuckDBPyConnection

from robo_assets.core.errors import FindingError, RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.report.charts import Trace, traces
from robo_assets.report.recordings import Camera, EpisodeRow, Picture, Recording, open_recording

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
class Glimpse:
    films: list[Film] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    dimensions: int = 0
    notes: list[str] = field(default_factory=list)  # on what could not be read


class Viewer:
    """Fills a glimpse of one episode. What cannot be read becomes a note on the page."""

    def __init__(self, home: Home, catalog: DuckDBPyConnection, episode: EpisodeRow) -> None:
        self._home = home
        self.glimpse = Glimpse()
        self.recording = Recording()
        with self._noting_failure():
            self.recording = open_recording(home, catalog, episode)

    def add_film(self, camera: Camera, *, including: int | None = None) -> None:
        """Evenly spread frames, of which the nearest gives way to the frame `including`."""
        film = []
        with self._noting_failure():
            count = camera.count()
            positions = np.linspace(0, count - 1, min(FILM_FRAMES, count)).round().astype(int)
            if including is not None and including < count:
                positions[np.abs(positions - including).argmin()] = including
            for position in positions.tolist():
                film.append(Thumbnail(position, _as_uri(camera.picture(position))))
        if film:
            self.glimpse.films.append(Film(camera.name, film))

    def add_actions(self, named_in: str = "") -> None:
        with self._noting_failure():
            if found := self.recording.actions():
                values = np.asarray(found[0], np.float64).reshape(len(found[0]), -1)
                count = self.glimpse.dimensions = values.shape[1]
                numbered = [f"action[{number}]" for number in range(count)]
                names = found[1] if len(found[1]) == count else numbered
                self.glimpse.traces = traces(values, names, named_in)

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
        if note not in self.glimpse.notes:
            self.glimpse.notes.append(note)


def _as_uri(rgb: Picture) -> str:
    height, width = rgb.shape[:2]
    scale = min(1, THUMBNAIL_HEIGHT / max(height, 1), THUMBNAIL_WIDTH / max(width, 1))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    bgr = cv2.resize(np.ascontiguousarray(rgb[..., ::-1]), size, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
