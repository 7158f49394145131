"""A LeRobot episode as a record, from its checked table or from the dataset's lists."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Regular, Stream, camera_stream
from robo_assets.formats import parquet
from robo_assets.formats.lerobot.info import INFO_FILE, read_info
from robo_assets.formats.lerobot.keys import Columns, short_name
from robo_assets.formats.lerobot.lists import read_episodes
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import evenly_spread, first_pictures
from robo_assets.readers.parquet import ParquetColumns, ParquetPictures
from robo_assets.readers.video_file import VideoFile
from robo_assets.sources.lerobot.arms import JOINTS, is_so_arm
from robo_assets.sources.lerobot.description import Description
from robo_assets.sources.lerobot.streams import lerobot_camera, lerobot_signals
from robo_assets.sources.lerobot.table import CameraReading, Reading, read_readings
from robo_assets.table.source import cached_by_manifest

_SO_ARM_PARTS = {"single_arm": (0, 5), "gripper": (5, 6)}  # as GR00T names them
_kept_readings = cached_by_manifest(read_readings)


def read_episode(home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
    checked = _records(home, manifest, [row], _kept_readings(home, manifest)) if manifest else {}
    episode = checked.get(row.episode_id)
    if episode and not episode.broken_cameras:
        return episode
    listed = _as_listed(home.absolute(row.path), row)
    if not episode:
        return listed
    # A set can still take the sound cameras, so those are shown as it would get them.
    sound = {camera.name: camera for camera in episode.cameras}
    return episode.with_cameras(sound.get(camera.name, camera) for camera in listed.cameras)


def dataset_pictures(home: Home, manifest: Manifest) -> list[Picture]:
    rows = [row for row in manifest.episodes if row.status == "ok"]
    spread = evenly_spread(rows)
    return first_pictures(list(checked_episodes(home, manifest, spread).values()))


def checked_episodes(
    home: Home, manifest: Manifest, rows: Sequence[EpisodeRow]
) -> dict[str, Episode]:
    """Those of `rows` that the table says how to read. No raw file is opened."""
    return _records(home, manifest, rows, read_readings(home, manifest))


def _records(
    home: Home, manifest: Manifest, rows: Sequence[EpisodeRow], readings: dict[str, Reading]
) -> dict[str, Episode]:
    dataset = str(home.absolute(manifest.inputs[0].path))
    shared = msgspec.convert(manifest.memory, Description)
    return {
        row.episode_id: _checked(dataset, shared, readings[row.episode_id], row)
        for row in rows
        if row.episode_id in readings
    }


def _checked(dataset: str, shared: Description, reading: Reading, row: EpisodeRow) -> Episode:
    fps, robot_type = row.facts.get("fps"), row.facts.get("robot_type")
    robot_type = robot_type if isinstance(robot_type, str) else None
    signals = _signals(f"{dataset}/{reading.data_file.path}", shared, reading, robot_type)
    cameras = [_camera(dataset, reading, camera) for camera in reading.cameras]
    return Episode(
        id=row.episode_id,
        task=row.task,
        content_hash=row.content_hash,
        robot_type=robot_type,
        fps=float(fps) if isinstance(fps, int | float) else None,
        num_steps=row.num_frames if reading.stored else reading.num_frames,
        streams=[*signals.values(), *cameras],
        task_changes=[(change.frame, change.task) for change in reading.task_changes],
        broken_cameras=dict(reading.broken_cameras),
        unread_columns=[column.name for column in reading.stored if not column.dtype],
        license=shared.license,
        only_keyframes_checked=shared.only_keyframes_checked,
    )


def _signals(
    path: str, shared: Description, reading: Reading, robot_type: str | None
) -> dict[str, Stream]:
    columns = reading.columns or Columns()
    stored = {column.name: column for column in reading.stored if column.dtype}
    groups = {STATE: columns.state, ACTION: columns.action}
    taken = {*columns.state, *columns.action, *groups, *Columns().state}
    groups |= {name: (name,) for name in stored if name not in taken}
    signals = lerobot_signals(path, reading.first_row, columns)
    for name, group in groups.items() if stored else ():
        dtypes = {str(stored[column].dtype) for column in group}
        if name in (STATE, ACTION):
            dtypes = {"float64" if "float64" in dtypes else "float32"}
        dim, names = sum(stored[column].dim for column in group), shared.names.get(name, ())
        is_arm = name in (STATE, ACTION) and dim == len(JOINTS) and is_so_arm(robot_type)
        dtype = dtypes.pop()
        signals[name] = Stream(
            name=name,
            data=Locator.of(path, ParquetColumns(group)),
            kind="text" if dtype == "string" else "vector",
            dtype=dtype,
            shape=(dim,),
            first=reading.first_row,
            names=names if len(names) == dim else (),
            parts=shared.parts.get(name) or (_SO_ARM_PARTS if is_arm else {}),
            control="absolute" if is_arm and name == ACTION else "unknown",
        )
    if shared.delta_parts:
        absolute = [part for part in signals[ACTION].parts if part not in shared.delta_parts]
        signals[ACTION] = replace(signals[ACTION], control="delta", absolute_parts=absolute)
    return signals


def _camera(dataset: str, reading: Reading, camera: CameraReading) -> Stream:
    stream = lerobot_camera(
        short_name(camera.feature),
        f"{dataset}/{camera.file.path}",
        camera.feature if camera.file == reading.data_file else None,
        camera.count or reading.num_frames,
        camera.first,
        camera.positions,
        camera.clock,
    )
    return replace(
        stream.sized(camera.size),
        content_hash=camera.content_hash,
        own_frames=camera.own_frames,
        video_format=camera.format,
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
    return Episode(robot_type=info.robot_type, fps=info.fps, streams=cameras)
