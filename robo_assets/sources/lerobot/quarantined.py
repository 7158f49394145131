"""A LeRobot episode that failed its checks, as its dataset's lists describe it."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Regular, Stream, as_depth, camera_stream
from robo_assets.formats import parquet
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.values import quantized_format
from robo_assets.formats.lerobot import keys
from robo_assets.formats.lerobot.info import INFO_FILE, DatasetInfo, read_info
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.formats.lerobot.lists import read_episodes
from robo_assets.readers.parquet import ParquetPictures
from robo_assets.readers.video_file import VideoFile
from robo_assets.sources.lerobot.streams import lerobot_signals
from robo_assets.storage import exists


def with_broken_cameras(checked: Episode, data_file: Path, row: EpisodeRow) -> Episode:
    """What can be shown of a quarantined episode. `checked` may be empty."""
    listed = _as_listed(data_file, row)
    if not checked.streams:
        return listed
    # A set can still take the sound cameras, so those are shown as it would get them.
    sound = {short_name([*one.recorded_as, one.name][0]): one for one in checked.cameras}
    return checked.with_cameras(sound.get(camera.name, camera) for camera in listed.cameras)


def _as_listed(data_file: Path, row: EpisodeRow) -> Episode:
    """For one that failed its checks: the frames that its entry claims, at the declared rate."""
    dataset = next((folder for folder in data_file.parents if exists(folder / INFO_FILE)), None)
    if dataset is None:
        raise RoboAssetsError(f"The dataset's {INFO_FILE} is gone.")
    info, index = read_info(dataset, []), row.episode_id.rpartition("#")[2]
    entries = {str(entry.index): entry for entry in read_episodes(dataset, info, [])}
    if (listed := entries.get(index)) is None:
        raise RoboAssetsError("Its dataset does not list it.")
    count = row.num_frames or listed.length or 0
    try:
        first_row = _first_row(data_file, listed.index, count) if info.packed else 0
        signals = _state_and_action(info, data_file, first_row, count)
    except BadInput:
        if info.images:
            raise
        signals = []  # its videos can be shown without its rows
    cameras = [
        camera_stream(
            short_name(key),
            Locator.of(dataset / span.file, VideoFile()),
            count=count,
            clock=Regular(span.start, 1 / info.fps),
        )
        for key, span in listed.videos.items()
    ]
    cameras += [
        camera_stream(
            short_name(key),
            Locator.of(data_file, ParquetPictures(key)),
            count=count,
            first=first_row,
        )
        for key in info.images
    ]
    depth = {short_name(key): declared for key, declared in info.depth.items()}
    cameras = [_as_declared(camera, depth.get(camera.name)) for camera in cameras]
    return Episode(robot_type=info.robot_type, fps=info.fps, streams=[*signals, *cameras])


def _first_row(data_file: Path, index: int, count: int) -> int:
    """In a file that holds other episodes too, none of whose rows may be taken for this one's."""
    table = parquet.read_rows(data_file, ["episode_index"])
    own = np.flatnonzero(parquet.integers(table, "episode_index", data_file) == index)
    if not 0 < count <= len(own) or own[count - 1] - own[0] != count - 1:
        cause = f"It does not hold {count:,} rows of episode {index} in one run."
        raise BadInput("rows_absent", data_file, cause, "Copy the file again.")
    return int(own[0])


def _state_and_action(
    info: DatasetInfo, data_file: Path, first_row: int, count: int
) -> list[Stream]:
    """Those under LeRobot's own names, so that one bad value hides no other."""
    signals, stored = (
        lerobot_signals(str(data_file), first_row, None),
        parquet.column_names(data_file),
    )
    rows = list(range(first_row, first_row + count)) if info.packed else None
    return [
        replace(signals[name], names=info.vectors[key].names or (), positions=rows)
        for name, key in ((STATE, keys.STATE), (ACTION, keys.ACTION))
        if key in stored and key in info.vectors
    ]


def _as_declared(camera: Stream, depth: DepthFormat | None) -> Stream:
    if depth and depth.quantization and camera.data.reader == VideoFile.reader:
        return as_depth(camera, quantized_format(depth.quantization))
    return as_depth(camera, depth) if depth else camera
