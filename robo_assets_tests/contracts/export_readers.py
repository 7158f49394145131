"""Reads each export back with nothing of the product's.

To bring a new export under the contracts, add its reader to `READERS`.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from robo_assets.pipelines import registered_exports
from robo_assets_tests.contracts.source_samples import ACTION, STATE, camera, is_camera
from robo_assets_tests.contracts.toy_export import NpzExport
from robo_assets_tests.exported import Exported


@dataclass
class ExportedEpisode:
    id: str
    fps: float
    streams: dict[str, np.ndarray]  # the state, the action and the cameras, by a sample's keys
    starts: dict[str, tuple[Path, int]]  # of each stream: its file, and its first frame there


def _read_lerobot(root):
    dataset, episodes = Exported(root), []
    features, fps = dataset.info["features"], dataset.info["fps"]
    first_rows = {}
    for file in root.glob("data/*/*.parquet"):
        for row, number in enumerate(pq.read_table(file)["episode_index"].to_pylist()):
            first_rows.setdefault(number, (file, row))
    for number in range(dataset.info["total_episodes"]):
        [episode_id] = set(dataset.column("source.episode_id", number))
        episode = ExportedEpisode(episode_id, fps, {}, {})
        for key in features.keys() & {STATE, ACTION}:
            episode.streams[key] = np.array(dataset.column(key, number))
            episode.starts[key] = first_rows[number]
        for key in filter(is_camera, features):
            name = key.removeprefix(camera(""))
            video, seconds = dataset.video(number, name)
            episode.streams[key] = np.stack(dataset.pictures(number, name))
            episode.starts[key] = video, round(seconds * fps)
        episodes.append(episode)
    return episodes


def _read_npz(root):
    listed, episodes = json.loads((root / "dataset.json").read_text()), []
    for number, episode_id in enumerate(listed["episodes"]):
        with np.load(path := root / f"{number}.npz") as arrays:
            keys = [key for key in arrays if key in (STATE, ACTION) or is_camera(key)]
            streams = {key: arrays[key] for key in keys}
        starts = dict.fromkeys(streams, (path, 0))
        episodes.append(ExportedEpisode(episode_id, listed["fps"], streams, starts))
    return episodes


READERS = {"lerobot_v3": _read_lerobot, "lerobot_v21": _read_lerobot, "toy_npz": _read_npz}

# A registered export without a reader is a KeyError here, which fails the whole suite.
EXPORTS = {asset: READERS[asset] for asset in (*registered_exports(), NpzExport.asset)}
