"""episodes.parquet: the catalog's columns for each episode, and where its rows and frames are."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
from msgspec import Struct

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.formats.lerobot.keys import Columns
from robo_assets.formats.parquet import read_rows
from robo_assets.formats.video.format import VideoFormat
from robo_assets.sources.lerobot.check_records import StoredColumn

READING = "reading"


class StoredRaw(Struct, frozen=True, gc=False):
    path: str  # relative to the dataset
    bytes: int
    hash: str


class CameraReading(Struct, frozen=True, gc=False):
    """`first`, `positions` and `clock` are as in the index."""

    feature: str
    file: StoredRaw
    first: int
    positions: list[int] | None
    clock: tuple[float, float] | None
    # The tables of release 1.0.0 lack these:
    count: int | None = None  # of the rows that have a picture
    size: tuple[int, int] | None = None
    own_frames: tuple[int, int] | None = None
    content_hash: str | None = None
    format: VideoFormat | None = None


class TaskChange(Struct, frozen=True, gc=False):
    frame: int
    task: str


class Reading(Struct, frozen=True, gc=False):
    """How to read an episode, less any camera that is at fault."""

    num_frames: int
    data_file: StoredRaw
    first_row: int
    cameras: list[CameraReading]
    task_changes: list[TaskChange]
    columns: Columns | None = None  # None: LeRobot's own names
    stored: list[StoredColumn] = []
    broken_cameras: list[tuple[str, str]] = []  # each with its fault


_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_FILE = pa.struct({"path": _TEXT, "bytes": _WHOLE, "hash": _TEXT})
_CAMERA = {"feature": _TEXT, "file": _FILE, "first": _WHOLE}
_CAMERA |= {"positions": pa.list_(_WHOLE), "clock": pa.list_(_REAL), "count": _WHOLE}
_CAMERA |= dict.fromkeys(["size", "own_frames"], pa.list_(_WHOLE)) | {"content_hash": _TEXT}
_CAMERA["format"] = pa.struct(
    {"codec": _TEXT, "pixel_format": _TEXT, "matrix": _WHOLE, "full_range": pa.bool_()}
)
SCHEMA = pa.schema(
    {
        **dict.fromkeys(["episode_id", "source", "task", "path"], _TEXT),
        "num_frames": _WHOLE,
        **dict.fromkeys(["content_hash", "status", "reason", "dataset"], _TEXT),
        "episode_index": _WHOLE,
        **dict.fromkeys(["format_version", "robot_type", "joint_units", "codec"], _TEXT),
        "fps": _REAL,
        "cameras": pa.list_(_TEXT),
        **dict.fromkeys(["num_cameras", "width", "height", "keyframe_interval"], _WHOLE),
        **dict.fromkeys(["state_dim", "action_dim", "dropped_frames", "jumps"], _WHOLE),
        **dict.fromkeys(["black_share", "frozen_share", "idle_share"], _REAL),
        **dict.fromkeys(["max_gap_ms", "max_skew_ms"], _REAL),
        "constant_dims": pa.list_(_TEXT),
        READING: pa.struct(
            {
                "num_frames": _WHOLE,
                "data_file": _FILE,
                "first_row": _WHOLE,
                "cameras": pa.list_(pa.struct(_CAMERA)),
                "task_changes": pa.list_(pa.struct({"frame": _WHOLE, "task": _TEXT})),
                "columns": pa.struct(dict.fromkeys(["state", "action"], pa.list_(_TEXT))),
                "stored": pa.list_(pa.struct({"name": _TEXT, "dtype": _TEXT, "dim": _WHOLE})),
                "broken_cameras": pa.list_(pa.list_(_TEXT)),
            }
        ),
        **dict.fromkeys(["trajectory_hash", "first_seen_as"], _TEXT),
    }
)


def write_table(
    path: Path,
    home: Home,
    episodes: Sequence[EpisodeRow],
    readings: Sequence[Reading | None],
    raw_hash: str,
) -> None:
    """`raw_hash` makes the file change with any raw file, also one of an unusable episode."""
    records = [
        msgspec.structs.asdict(episode)
        | episode.facts
        | {"path": home.relative(episode.path), "facts": None, READING: reading}
        for episode, reading in zip(episodes, readings, strict=True)
    ]
    table = (
        SCHEMA.empty_table()
        if not records
        else _from_json(msgspec.json.Encoder().encode_lines(records))
    )
    metadata = {"format_version": "1", "raw_hash": raw_hash}
    with open(path, "wb") as file:
        pq.write_table(table.replace_schema_metadata(metadata), file, compression="zstd")


def _from_json(lines: bytes) -> pa.Table:
    """Arrow's own conversion from Python objects would import pandas."""
    return pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(lines) + 1, 1 << 30)),
        pyarrow.json.ParseOptions(explicit_schema=SCHEMA, unexpected_field_behavior="ignore"),
    )


def read_readings(home: Home, manifest: Manifest) -> dict[str, Reading]:
    """From the table that one materialization of `lerobot_episodes` published, by episode id."""
    table = read_rows(home.absolute(manifest.files[0].file.path), ["episode_id", READING])
    cells = zip(table["episode_id"].to_pylist(), table[READING].to_pylist(), strict=True)
    return msgspec.convert({name: cell for name, cell in cells if cell}, dict[str, Reading])
