"""A LeRobot episode as a record, from its checked table or from the dataset's lists."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.episodes.lerobot_records import lerobot_signals, lerobot_track
from robo_assets.episodes.reader import Picture, first_pictures
from robo_assets.episodes.record import Episode, ParquetTrack, Track, VideoTrack
from robo_assets.formats import parquet
from robo_assets.formats.lerobot.info import INFO_FILE, read_info
from robo_assets.formats.lerobot.lists import read_episodes
from robo_assets.formats.so100_index import Columns
from robo_assets.settings.so100_cameras import short_name
from robo_assets.sources.lerobot.columns import declared_vector
from robo_assets.sources.lerobot.table import READING, Reading, read_table

_PICTURED_EPISODES = 3


def read_episode(home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
    if manifest and (reading := _readings(home, manifest, row.episode_id)):
        return _checked(home.absolute(manifest.inputs[0].path), reading[0], row)
    return _as_listed(home.absolute(row.path), row)


def dataset_pictures(home: Home, manifest: Manifest) -> list[Picture]:
    readings, dataset = _readings(home, manifest), home.absolute(manifest.inputs[0].path)
    spread = readings[:: max(1, len(readings) // _PICTURED_EPISODES)][:_PICTURED_EPISODES]
    return first_pictures([Episode(cameras=_tracks(dataset, reading)) for reading in spread])


def _readings(home: Home, manifest: Manifest, episode_id: str | None = None) -> Sequence[Reading]:
    """Of the usable episodes, or of one."""
    table = read_table(home, manifest)
    ids = table["episode_id"].to_pylist()
    cells = [
        cell
        for cell, its_id in zip(table[READING], ids, strict=True)
        if episode_id in (None, its_id)
    ]
    return msgspec.convert([cell.as_py() for cell in cells if cell.is_valid], list[Reading])


def _tracks(dataset: Path, reading: Reading) -> list[Track]:
    return [
        lerobot_track(
            short_name(camera.feature),
            str(dataset / camera.file.path),
            camera.feature if camera.file == reading.data_file else None,
            reading.num_frames,
            camera.first,
            camera.positions,
            camera.clock,
        )
        for camera in reading.cameras
    ]


def _checked(dataset: Path, reading: Reading, row: EpisodeRow) -> Episode:
    info, data_file = read_info(dataset, []), str(dataset / reading.data_file.path)
    fps, names = (
        row.facts.get("fps"),
        declared_vector(info, (reading.columns or Columns()).action).names,
    )
    return Episode(
        robot_type=info.robot_type,
        fps=fps if isinstance(fps, float) else info.fps,
        num_steps=reading.num_frames,
        signals=lerobot_signals(data_file, reading.first_row, reading.columns, names),
        cameras=_tracks(dataset, reading),
    )


def _as_listed(data_file: Path, row: EpisodeRow) -> Episode:
    """For one that failed its checks: the frames that its entry claims, at the declared rate."""
    dataset = next((folder for folder in data_file.parents if (folder / INFO_FILE).exists()), None)
    if dataset is None:
        raise RoboAssetsError(f"The dataset's {INFO_FILE} is gone.")
    info, index = read_info(dataset, []), row.episode_id.rpartition("#")[2]
    entries = {str(entry.index): entry for entry in read_episodes(dataset, info, [])}
    if (listed := entries.get(index)) is None:
        raise RoboAssetsError("Its dataset does not list it.")
    count, first_row = row.num_frames or listed.length or 0, 0
    if info.packed and info.images:
        table = parquet.read_rows(data_file, ["episode_index"])
        first_row = int(
            np.argmax(parquet.integers(table, "episode_index", data_file) == listed.index)
        )
    cameras: list[Track] = [
        VideoTrack(
            camera=short_name(key),
            path=str(dataset / span.file),
            count=count,
            clock=(span.start, 1 / info.fps),
        )
        for key, span in listed.videos.items()
    ]
    cameras += [
        ParquetTrack(
            camera=short_name(key), path=str(data_file), count=count, first=first_row, column=key
        )
        for key in info.images
    ]
    return Episode(robot_type=info.robot_type, fps=info.fps, cameras=cameras)
