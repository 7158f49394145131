"""Opens an episode of any kind, to read a few of its frames and its actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from av.video.frame import VideoFrame
from duckdb import DuckDBPyConnection
from natsort import natsorted
from numpy.typing import NDArray

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.formats import hdf5, parquet
from robo_assets.formats.files import reading
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.lerobot.info import INFO_FILE, read_info
from robo_assets.formats.lerobot.lists import read_episodes
from robo_assets.formats.png.chunks import read_header
from robo_assets.formats.png.decoding import read_rgb
from robo_assets.formats.pt.tensors import read_pt
from robo_assets.formats.so100_index import ACTION
from robo_assets.formats.video.probing import MAX_PIXELS, open_video, probe
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.formats.video.sequential import read_frames
from robo_assets.outputs.strips.jobs import SHARD_KEY
from robo_assets.sources.yor.actions import read_actions
from robo_assets.sources.yor.layout import CAMERAS, ROBOT_LOG

Picture = NDArray[np.uint8]  # (H, W, 3) RGB
Actions = tuple[NDArray[Any], Sequence[str]]  # (T, D), and the names if they are known


@dataclass(frozen=True)
class EpisodeRow:
    episode_id: str
    source: str
    task: str
    path: str
    num_frames: int | None
    asset: str
    partition_key: str


@dataclass(frozen=True)
class Camera:
    name: str
    path: Path
    count: Callable[[], int]
    picture: Callable[[int], Picture]


@dataclass(frozen=True)
class Recording:
    """Nothing is decoded until it is called for, and one bad file spoils only its own part."""

    cameras: Sequence[Camera] = ()
    actions: Callable[[], Actions | None] = lambda: None


def open_recording(home: Home, catalog: DuckDBPyConnection, episode: EpisodeRow) -> Recording:
    path = home.absolute(episode.path)
    match episode.source:
        case "yor":
            cameras = [_whole_video(each.view, path / each.video) for each in CAMERAS]
            return Recording(cameras, partial(_yor_actions, path / ROBOT_LOG))
        case "lerobot":
            return _lerobot(path, episode)
        case "mimicgen":
            return _demo(path, episode.episode_id.rpartition("#")[2])
        case "keygrip":
            return _png_frames(home, catalog, episode)
        case "strips":
            return _strip(home, catalog, episode)
    return Recording()


def _whole_video(name: str, path: Path) -> Camera:
    video, seeker = cache(lambda: probe(path)), VideoSeeker()

    def picture(position: int) -> Picture:
        if not video().timed:
            return next(read_frames(path, video(), [position], []))[1]
        return _upright(seeker.frame_at(str(path), float(video().seconds[position]), 1e-3))

    return Camera(name, path, lambda: video().num_frames, picture)


def _part_of_video(name: str, path: Path, start: float, count: int, fps: float) -> Camera:
    """Seeks by time, since a scan would read the many other episodes in the file."""
    seeker = VideoSeeker()

    def picture(position: int) -> Picture:
        container, stream = open_video(path)
        with container:
            origin = float((stream.start_time or 0) * (stream.time_base or 0))
        return _upright(seeker.frame_at(str(path), origin + start + position / fps, 0.5 / fps))

    return Camera(name, path, lambda: count, picture)


def _upright(frame: VideoFrame) -> Picture:
    return np.rot90(np.asarray(frame.to_ndarray(format="rgb24"), np.uint8), frame.rotation // 90)


def _yor_actions(log: Path) -> Actions:
    actions = read_actions(log, 1, [])
    return actions.logged, actions.logged_names


def _lerobot(data: Path, episode: EpisodeRow) -> Recording:
    dataset = next((folder for folder in data.parents if (folder / INFO_FILE).exists()), None)
    if dataset is None:
        raise RoboAssetsError(f"The dataset's {INFO_FILE} is gone.")
    info, index = read_info(dataset, []), episode.episode_id.rpartition("#")[2]
    lists = [str(file.relative_to(dataset)) for file in dataset.glob("meta/episodes/*/*")]
    listed = {str(each.index): each for each in read_episodes(dataset, info, lists, [])}.get(index)
    if listed is None:
        raise RoboAssetsError("Its dataset does not list it.")
    count = episode.num_frames or listed.length or 0

    @cache
    def rows() -> NDArray[np.intp]:
        if not info.packed:
            return np.arange(count)
        table = parquet.read_rows(data, ["episode_index"])
        return np.flatnonzero(parquet.integers(table, "episode_index", data) == listed.index)

    def stored_picture(column: str, position: int) -> Picture:
        row = int(rows()[position])
        [cell] = parquet.iter_images(data, column, row, row + 1)
        return _upright(decode_image(data, cell))

    def actions() -> Actions:
        values = parquet.matrix(parquet.read_rows(data, [ACTION]), ACTION, data)
        return values[rows()] if info.packed else values, info.action_names

    cameras = [
        _part_of_video(key.rpartition(".")[2], dataset / span.file, span.start, count, info.fps)
        for key, span in listed.videos.items()
    ] + [
        Camera(key.rpartition(".")[2], data, lambda: len(rows()), partial(stored_picture, key))
        for key in info.images
    ]
    return Recording(cameras, actions)


def _demo(path: Path, name: str) -> Recording:
    def picture(stream: str, position: int) -> Picture:
        with hdf5.open_hdf5(path) as file:
            return np.asarray(file[f"data/{name}/obs/{stream}"][position], np.uint8)

    with hdf5.open_hdf5(path) as file:
        if (demo := hdf5.group_at(path, file, f"data/{name}")) is None:
            return Recording()
        hdf5.check_self_contained(path, demo)
        actions = hdf5.array_at(path, demo, "actions")
        cameras = [
            Camera(key, path, partial(int, len(stream)), partial(picture, key))
            for key, stream in hdf5.picture_streams(path, demo, "obs").items()
        ]
    return Recording(cameras, lambda: None if actions is None else (actions, ()))


def _png_frames(home: Home, catalog: DuckDBPyConnection, episode: EpisodeRow) -> Recording:
    query = "SELECT DISTINCT path FROM raw_files WHERE asset = ? AND starts_with(path, ? || '/')"
    found = catalog.execute(query, [episode.asset, episode.path]).fetchall()
    files = [home.absolute(path) for (path,) in natsorted(found)]

    def picture(position: int) -> Picture:
        pixels = read_rgb(files[position], read_header(files[position], max_pixels=MAX_PIXELS))
        return np.asarray(pixels >> 8 * (pixels.itemsize - 1), np.uint8)

    return Recording([Camera("", home.absolute(episode.path), lambda: len(files), picture)])


def _strip(home: Home, catalog: DuckDBPyConnection, episode: EpisodeRow) -> Recording:
    """Takes the pictures from the shards: one frame of a strip costs decoding all of it."""
    places = catalog.execute(
        "SELECT output_path, output_frame FROM frame_lineage "
        "JOIN materializations USING (materialization_id) "
        "WHERE episode_id = ? AND partition_key = ? ORDER BY source_frame",
        [episode.episode_id, episode.partition_key],
    ).fetchall()
    strips = catalog.execute(
        "SELECT path, num_frames FROM episodes WHERE asset = ? AND partition_key = ?",
        [episode.asset, episode.partition_key],
    ).fetchall()
    path = home.absolute(episode.path)

    def picture(position: int) -> Picture:
        shard, row = home.absolute(places[position][0]), places[position][1]
        with reading(shard):
            return np.asarray(read_pt(shard)[SHARD_KEY][row], np.uint8).transpose(1, 2, 0)

    def actions() -> Actions | None:
        labels = path.with_name(f"{episode.task}.pt")
        if not places or not labels.exists():
            return None
        ordered = natsorted(strips)
        before = ordered[: [name for name, _ in ordered].index(episode.path)]
        first = sum(length or 0 for _, length in before)
        with reading(labels):
            content = read_pt(labels)
        values = content.get("action") if isinstance(content, dict) else None
        return None if values is None else (values[first : first + len(places)], ())

    return Recording([Camera("", path, lambda: len(places), picture)], actions)
