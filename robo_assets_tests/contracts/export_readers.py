"""Reads each export back with nothing of the product's.

To bring a new export under the contracts, add its reader to `READERS`.
"""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import zarr
from PIL import Image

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


def _wire_fields(message):
    """The number and the bytes of each field of a protobuf message that has only such fields."""
    at = 0
    while at < len(message):
        number, length, shift = message[at] >> 3, 0, 0
        while True:
            at += 1
            length, shift = length | (message[at] & 127) << shift, shift + 7
            if message[at] < 128:
                break
        yield number, message[at + 1 : at + 1 + length]
        at += 1 + length


def _read_rlds(root):
    fps, episodes = json.loads((root / "metadata.json").read_text())["robo_assets"]["fps"], []
    for shard in sorted(root.glob("*.tfrecord-*")):
        [(_, features)], lists = _wire_fields(shard.read_bytes()[12:-4]), {}
        for _, entry in _wire_fields(features):
            (_, key), (_, feature) = _wire_fields(entry)
            [(_, values)] = _wire_fields(feature)
            lists[key.decode()] = [value for _, value in _wire_fields(values)]
        steps, streams = len(lists["steps/language_instruction"]), {}
        for key, values in lists.items():
            if name := {"steps/observation/state": STATE, "steps/action": ACTION}.get(key):
                streams[name] = np.frombuffer(values[0], "<f4").reshape(steps, -1)
            elif key.startswith("steps/observation/") and values[0].startswith(b"\xff\xd8\xff"):
                pictures = [np.array(Image.open(io.BytesIO(file))) for file in values]
                streams[camera(key.rpartition("/")[2])] = np.stack(pictures)
        episode_id = lists["episode_metadata/source_episode_id"][0].decode()
        episodes.append(
            ExportedEpisode(episode_id, fps, streams, dict.fromkeys(streams, (shard, 0)))
        )
    return episodes


def _read_zarr(root):
    store, episodes, start = zarr.open_group(root, mode="r"), [], 0
    described = store.attrs["robo_assets"]
    keys = {"state": STATE, "action": ACTION}
    keys |= {name: camera(name) for name, array in store["data"].arrays() if array.ndim == 4}
    for entry, stop in zip(described["episodes"], store["meta/episode_ends"][:], strict=True):
        episode = ExportedEpisode(entry["source_episode_id"], described["fps"], {}, {})
        for name in (name for name in keys if name in store["data"]):
            episode.streams[keys[name]] = store["data"][name][start:stop]
            episode.starts[keys[name]] = root / f"data/{name}/.zarray", start
        episodes.append(episode)
        start = int(stop)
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
READERS |= {"rlds": _read_rlds, "zarr": _read_zarr}

# A registered export without a reader is a KeyError here, which fails the whole suite.
EXPORTS = {asset: READERS[asset] for asset in (*registered_exports(), NpzExport.asset)}
