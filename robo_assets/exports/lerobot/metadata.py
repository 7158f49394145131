"""The files of an export that describe it: LeRobot's meta/, and GR00T's and openpi's own."""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from robo_assets.episode.record import ACTION, STATE
from robo_assets.exports.lerobot.depth import ExportedImages
from robo_assets.exports.lerobot.episode_fields import entry_fields, field_columns
from robo_assets.exports.lerobot.modality import modality
from robo_assets.exports.lerobot.statistics import Stats
from robo_assets.exports.lerobot.text_lists import TASKS, Numbers
from robo_assets.exports.lerobot.videos import QUANTILES, ExportedVideo
from robo_assets.formats.lerobot.info import INFO_FILE
from robo_assets.formats.lerobot.keys import BOOKKEEPING, LANGUAGE, RELATIVE_SLICES, SOURCE_EPISODE
from robo_assets.sets.index import Feature, Member, SetIndex, camera_key, feature_key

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
    images: dict[str, ExportedImages]  # by feature
    stats: Stats
    clock_distance: float

    @property
    def cameras(self) -> dict[str, ExportedVideo | ExportedImages]:
        return {**self.videos, **self.images}

    @property
    def fields(self) -> dict[str, Any]:
        return entry_fields(self.member.episode.metadata)


def files(
    index: SetIndex,
    version: str,
    episodes: Sequence[ListedEpisode],
    numbers: Numbers,
    stats: Stats,
    *,
    held_out: bool,
) -> dict[str, bytes]:
    """By their paths in the dataset. `stats` are those of the training share."""
    info = {
        "meta/modality.json": _json(modality(index)),  # names slices, and tells of deltas
        INFO_FILE: _json(_info(index, version, episodes, len(numbers[TASKS]), held_out)),
    }
    if version == "v3.0":
        return {
            "meta/episodes/chunk-000/file-000.parquet": _packed_list(index, episodes),
            **{
                f"meta/{name}.parquet": _packed_texts(name[:-1], own)
                for name, own in numbers.items()
            },
            "meta/stats.json": _json(stats),
            **info,
        }
    # The v2.1 reader pools the episodes' statistics, so held-out ones must carry the training's.
    pooled = _without_quantiles({name: stats[name] for name in episodes[0].stats})
    vectors = {STATE: "state", ACTION: "actions"}
    return {
        "meta/episodes.jsonl": _json_lines(
            {"episode_index": number, "tasks": entry.tasks, "length": entry.member.num_steps}
            | entry.fields
            for number, entry in enumerate(episodes)
        ),
        "meta/episodes_stats.jsonl": _json_lines(
            {
                "episode_index": number,
                "stats": pooled if held_out else _without_quantiles(one.stats),
            }
            for number, one in enumerate(episodes)
        ),
        **{f"meta/{name}.jsonl": _listed_texts(name[:-1], own) for name, own in numbers.items()},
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
    """The v2.1 reader knows none. It also refuses a camera's statistics of one channel."""
    return {
        name: {measure: value for measure, value in own.items() if measure not in QUANTILES}
        for name, own in stats.items()
        if "image" not in name or len(own["mean"]) == 3
    }


def _only(stats: dict[str, Any], measures: Sequence[str]) -> dict[str, Any]:
    return {measure: stats[measure] for measure in measures}


def exported_shape(feature: Feature) -> list[int]:
    return [1] if feature.has_several_texts else [*feature.shape]


def _column(name: str, feature: Feature, version: str) -> dict[str, Any]:
    dtype = "int64" if feature.text_list else feature.dtype
    if name in LANGUAGE and version == "v3.0":
        dtype = "language"
    names = [] if feature.has_several_texts else [*feature.names]
    return {"dtype": dtype, "shape": exported_shape(feature), "names": names or None}


def _camera(index: SetIndex, camera: str, episode: ListedEpisode, fps: float) -> dict[str, Any]:
    (height, width), depth = index.cameras[camera], index.depth.get(camera)
    channels, video = 1 if depth else 3, episode.videos.get(camera_key(camera))
    info: dict[str, Any] = {}
    if video:
        stream = {"height": height, "width": width, "codec": video.format.codec, "fps": fps}
        stream |= {"pix_fmt": video.format.pixel_format, "channels": channels}
        stream |= {"is_depth_map": bool(depth)}
        if depth and depth.quantization:
            # lerobot's tools encode it anew with these.
            stream |= {"extra_options": {"x265-params": "lossless=1"}}
            stream |= msgspec.structs.asdict(depth.quantization)
        info = {f"video.{name}": value for name, value in stream.items()} | {"has_audio": False}
    if depth:
        info |= {"is_depth_map": True, **({"depth_unit": depth.unit} if depth.unit else {})}
    return {
        "dtype": "video" if video else "image",
        "shape": [height, width, channels],
        "names": ["height", "width", "channels"],
        "info": info,
    }


def _info(
    index: SetIndex, version: str, episodes: Sequence[ListedEpisode], num_tasks: int, held_out: bool
) -> dict[str, Any]:
    fps, layout = int(index.fps) if index.fps % 1 == 0 else index.fps, LAYOUTS[version]
    features = {
        feature_key(name): _column(name, own, version) for name, own in index.features.items()
    }
    if index.features[ACTION].control == "relative":
        # lerobot's tools drop modality.json but keep the features, and merge only equal ones.
        features[ACTION][RELATIVE_SLICES] = modality(index)[ACTION]
    for camera in index.cameras:
        features[camera_key(camera)] = _camera(index, camera, episodes[0], fps)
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
            "total_videos": len(episodes) * len(episodes[0].videos),
            "total_chunks": -(-len(episodes) // _CHUNKS_SIZE),
        }
    )
    return {
        "codebase_version": version,
        "robot_type": index.robot_type,
        "total_episodes": len(episodes),
        "total_frames": sum(entry.member.num_steps for entry in episodes),
        "total_tasks": num_tasks,
        "chunks_size": _CHUNKS_SIZE,
        **sizes,
        "fps": fps,
        # So a set that reads a held-out share again does not train on it.
        "splits": {"validation" if held_out else "train": f"0:{len(episodes)}"},
        "data_path": layout.data_path,
        "video_path": layout.video_path if episodes[0].videos else None,
        "features": features,
        **({"tools": index.tools} if index.tools else {}),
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
    table = pa.Table.from_pylist(rows)
    for name, column in field_columns([entry.fields for entry in episodes])[0].items():
        table = table.append_column(name, column)
    return _parquet(table)


def _packed_texts(noun: str, texts: Iterable[str]) -> bytes:
    """lerobot takes the texts from pandas' index."""
    import pandas as pd

    labels = pd.Index(list(texts), name=noun)
    frame = pd.DataFrame({f"{noun}_index": range(len(labels))}, index=labels)
    return _parquet(pa.Table.from_pandas(frame))


def _listed_texts(noun: str, texts: Iterable[str]) -> bytes:
    return _json_lines({f"{noun}_index": number, noun: text} for number, text in enumerate(texts))


def _parquet(table: pa.Table) -> bytes:
    pq.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def _json(value: Any) -> bytes:
    return f"{json.dumps(value, indent=4)}\n".encode()


def _json_lines(values: Iterable[Any]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()
