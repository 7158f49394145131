"""The files of an export that describe it: LeRobot's meta/, and GR00T's and openpi's own."""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from robo_assets.episode.record import ACTION, STATE
from robo_assets.exports.lerobot.statistics import Stats
from robo_assets.exports.lerobot.videos import QUANTILES, ExportedVideo
from robo_assets.formats.lerobot.info import BOOKKEEPING, INFO_FILE, SOURCE_EPISODE
from robo_assets.sets.index import Member, SetIndex, camera_key, feature_key

VIDEO_FILE_MB = 200  # lerobot's limit, in MiB
TOLERANCE_SECONDS = 1e-4  # lerobot's, between a time and what it should be

_CHUNKS_SIZE = 1000
_GR00T_MEASURES = ("mean", "std", "min", "max", "q01", "q99")  # any other breaks its loader
_OPENPI_MEASURES = ("mean", "std", "q01", "q99")


@dataclass(frozen=True)
class FileLayout:
    data_path: str
    video_path: str
    data_file_bytes: int
    packs_videos: bool

    def file(self, template: str, number: int, video_key: str = "") -> str:
        chunk, file = divmod(number, _CHUNKS_SIZE)
        fields = {"episode_chunk": chunk, "episode_index": number, "video_key": video_key}
        return template.format(chunk_index=chunk, file_index=file, **fields)


LAYOUTS = {
    "v2.1": FileLayout(
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        0,
        packs_videos=False,
    ),
    "v3.0": FileLayout(
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
        100_000_000,
        packs_videos=True,
    ),
}


@dataclass(frozen=True)
class ListedEpisode:
    member: Member
    tasks: list[str]
    first_row: int  # in the dataset
    data_file: int
    videos: dict[str, ExportedVideo]  # by feature
    video_files: dict[str, int]
    stats: Stats


def files(
    index: SetIndex,
    version: str,
    episodes: Sequence[ListedEpisode],
    stats: Stats,
    *,
    held_out: bool,
) -> dict[str, bytes]:
    """By their paths in the dataset. `stats` are those of the training share."""
    info = {
        "meta/modality.json": _json(_modality(index)),  # alone names slices, and tells of deltas
        INFO_FILE: _json(_info(index, version, episodes)),
    }
    if version == "v3.0":
        return {
            "meta/episodes/chunk-000/file-000.parquet": _packed_list(index, episodes),
            "meta/tasks.parquet": _packed_tasks(index.tasks),
            "meta/stats.json": _json(stats),
            **info,
        }
    # The v2.1 reader pools the episodes' statistics, so held-out ones must carry the training's.
    pooled = _without_quantiles({name: stats[name] for name in episodes[0].stats})
    vectors = {STATE: "state", ACTION: "actions"}
    return {
        "meta/episodes.jsonl": _json_lines(
            {"episode_index": number, "tasks": entry.tasks, "length": entry.member.num_steps}
            for number, entry in enumerate(episodes)
        ),
        "meta/episodes_stats.jsonl": _json_lines(
            {
                "episode_index": number,
                "stats": pooled if held_out else _without_quantiles(one.stats),
            }
            for number, one in enumerate(episodes)
        ),
        "meta/tasks.jsonl": _json_lines(
            {"task_index": number, "task": task} for number, task in enumerate(index.tasks)
        ),
        "meta/stats.json": _json(
            {name: _only(own, _GR00T_MEASURES) for name, own in stats.items() if "q01" in own}
        ),
        "norm_stats.json": _json(
            {
                "norm_stats": {
                    key: _only(stats[feature_key(name)], _OPENPI_MEASURES)
                    for name, key in vectors.items()
                    if name in index.features
                }
            }
        ),
        **info,
    }


def _without_quantiles(stats: Stats) -> Stats:
    """The v2.1 reader knows none."""
    return {
        name: {measure: value for measure, value in own.items() if measure not in QUANTILES}
        for name, own in stats.items()
    }


def _only(stats: dict[str, Any], measures: Sequence[str]) -> dict[str, Any]:
    return {measure: stats[measure] for measure in measures}


def _info(index: SetIndex, version: str, episodes: Sequence[ListedEpisode]) -> dict[str, Any]:
    fps, layout = int(index.fps) if index.fps % 1 == 0 else index.fps, LAYOUTS[version]
    features: dict[str, Any] = {
        feature_key(name): {"dtype": own.dtype, "shape": [own.dim], "names": [*own.names] or None}
        for name, own in index.features.items()
    }
    for camera, (height, width) in index.cameras.items():
        video = episodes[0].videos[camera_key(camera)]
        stream = {"height": height, "width": width, "codec": video.format.codec, "fps": fps}
        stream |= {"pix_fmt": video.format.pixel_format, "channels": 3, "is_depth_map": False}
        features[camera_key(camera)] = {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in stream.items()}
            | {"has_audio": False},
        }
    for name in BOOKKEEPING:
        dtype = {"timestamp": "float32", SOURCE_EPISODE: "string"}.get(name, "int64")
        features[name] = {"dtype": dtype, "shape": [1], "names": None}
    sizes = (
        {
            "data_files_size_in_mb": layout.data_file_bytes // 10**6,
            "video_files_size_in_mb": VIDEO_FILE_MB,
        }
        if version == "v3.0"
        else {
            "total_videos": len(episodes) * len(index.cameras),
            "total_chunks": -(-len(episodes) // _CHUNKS_SIZE),
        }
    )
    return {
        "codebase_version": version,
        "robot_type": index.robot_type,
        "total_episodes": len(episodes),
        "total_frames": sum(entry.member.num_steps for entry in episodes),
        "total_tasks": len(index.tasks),
        "chunks_size": _CHUNKS_SIZE,
        **sizes,
        "fps": fps,
        "splits": {"train": f"0:{len(episodes)}"},
        "data_path": layout.data_path,
        "video_path": layout.video_path if index.cameras else None,
        "features": features,
    }


def _packed_list(index: SetIndex, episodes: Sequence[ListedEpisode]) -> bytes:
    def place(prefix: str, number: int) -> dict[str, int]:
        chunk, file = divmod(number, _CHUNKS_SIZE)
        return {f"{prefix}/chunk_index": chunk, f"{prefix}/file_index": file}

    rows = []
    for number, entry in enumerate(episodes):
        length = entry.member.num_steps
        row: dict[str, Any] = {"episode_index": number, "tasks": entry.tasks, "length": length}
        row |= place("data", entry.data_file)
        row |= {"dataset_from_index": entry.first_row, "dataset_to_index": entry.first_row + length}
        for key, video in entry.videos.items():
            row |= place(f"videos/{key}", entry.video_files[key])
            row[f"videos/{key}/from_timestamp"] = video.first_shown / index.fps
            row[f"videos/{key}/to_timestamp"] = (video.first_shown + length) / index.fps
        for name, measures in entry.stats.items():
            row |= {f"stats/{name}/{measure}": value for measure, value in measures.items()}
        rows.append(row | place("meta/episodes", 0))
    return _parquet(pa.Table.from_pylist(rows))


def _packed_tasks(tasks: Sequence[str]) -> bytes:
    """lerobot takes the texts from pandas' index."""
    import pandas as pd

    frame = pd.DataFrame({"task_index": range(len(tasks))}, index=pd.Index(tasks, name="task"))
    return _parquet(pa.Table.from_pandas(frame))


def _modality(index: SetIndex) -> dict[str, Any]:
    modality: dict[str, Any] = {STATE: {}, ACTION: {}}
    for name, feature in index.features.items():
        parts = feature.parts or {name: (0, feature.dim)} if name in (STATE, ACTION) else {}
        for part, (start, end) in parts.items():
            modality[name][part] = {"start": start, "end": end, "original_key": feature_key(name)}
            if feature.control == "delta" and part not in feature.absolute_parts:
                modality[name][part]["absolute"] = False
    # GR00T's configs ask for the task under either name.
    annotations = ("human.task_description", "human.action.task_description")
    return modality | {
        "video": {camera: {"original_key": camera_key(camera)} for camera in index.cameras},
        "annotation": {name: {"original_key": "task_index"} for name in annotations},
    }


def _parquet(table: pa.Table) -> bytes:
    pq.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def _json(value: Any) -> bytes:
    return f"{json.dumps(value, indent=4)}\n".encode()


def _json_lines(values: Iterable[Any]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()
