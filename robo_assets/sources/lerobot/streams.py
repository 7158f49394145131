"""Signals and cameras in LeRobot's files, for its source and for the indexes that point into it."""

from collections.abc import Sequence

from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.episode.stream import Locator, Regular, Stream, camera_stream
from robo_assets.formats.lerobot.keys import Columns
from robo_assets.readers.parquet import ParquetColumns, ParquetPictures
from robo_assets.readers.video_file import VideoFile


def lerobot_signals(path: str, first_row: int, columns: Columns | None) -> dict[str, Stream]:
    columns = columns or Columns()
    options = {
        STATE: ParquetColumns(columns.state),
        ACTION: ParquetColumns(columns.action),
        TIMESTAMP: ParquetColumns(["timestamp"], is_clock=True),
    }
    return {
        name: Stream(name=name, data=Locator.of(path, own), first=first_row)
        for name, own in options.items()
        if name != STATE or columns.state
    }


def lerobot_camera(
    camera: str,
    path: str,
    column: str | None,
    count: int,
    first: int,
    positions: Sequence[int] | None,
    clock: tuple[float, float] | None,
) -> Stream:
    """`column` is given where the pictures are in the data file. Videos are read as stored."""
    if column is not None:
        data = Locator.of(path, ParquetPictures(column))
        return camera_stream(camera, data, count=count, first=first)
    return camera_stream(
        camera,
        Locator.of(path, VideoFile()),
        count=count,
        first=first,
        positions=positions,
        clock=Regular(*clock) if clock else None,
    )
