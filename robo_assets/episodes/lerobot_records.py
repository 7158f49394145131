"""Signals and tracks in LeRobot's files, for its source and for the indexes that point into it."""

from collections.abc import Mapping, Sequence
from functools import partial

from robo_assets.episodes.record import (
    ACTION,
    STATE,
    TIMESTAMP,
    ParquetSignal,
    ParquetTrack,
    Signal,
    VideoTrack,
)
from robo_assets.formats import so100_index
from robo_assets.formats.so100_index import Columns, IndexedDataset, IndexedEpisode, IndexedFile


def lerobot_signals(path: str, first_row: int, columns: Columns | None) -> dict[str, Signal]:
    columns, rows = columns or Columns(), partial(ParquetSignal, path=path, first_row=first_row)
    return {
        STATE: rows(columns=columns.state),
        ACTION: rows(columns=columns.action),
        TIMESTAMP: rows(columns=["timestamp"], is_clock=True),
    }


def lerobot_track(
    camera: str,
    path: str,
    column: str | None,
    count: int,
    first: int,
    positions: Sequence[int] | None,
    clock: tuple[float, float] | None,
) -> VideoTrack | ParquetTrack:
    """`column` is given where the pictures are in the data file. Videos are read as stored."""
    if column is not None:
        return ParquetTrack(camera=camera, path=path, count=count, first=first, column=column)
    return VideoTrack(
        camera=camera, path=path, count=count, first=first, positions=positions, clock=clock
    )


def indexed_track(
    episode: IndexedEpisode,
    camera: int,
    path: str,
    file: IndexedFile,
    datasets: Mapping[str, IndexedDataset],
) -> VideoTrack | ParquetTrack:
    """One camera of an episode in index.json. `file` is its entry there, and lies at `path`."""
    key, footage = so100_index.CAMERAS[camera], episode.footage[camera]
    column = datasets[episode.dataset].cameras[key] if footage.file == episode.data_file else None
    return lerobot_track(
        key, path, column, episode.num_frames, footage.first, footage.positions, file.clock
    )
