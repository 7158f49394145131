"""The columns of the episode table. Its shards, the catalog and a set's `where` all have them."""

from typing import Any

import msgspec

from robo_assets.checks.registry import measures
from robo_assets.core.manifest import SIGNATURE, EpisodeRow
from robo_assets.core.names import sql_literal
from robo_assets.episode.record import Episode
from robo_assets.episode.robots import robot_of
from robo_assets.episode.stream import Regular, Stamped, Stream
from robo_assets.table.success import SUCCESS, as_flag

Columns = dict[str, str]  # the SQL type of each, in order

_ROW = {
    "episode_id": "VARCHAR",
    "source": "VARCHAR",
    "task": "VARCHAR",
    "path": "VARCHAR",
    "num_frames": "BIGINT",
    "content_hash": "VARCHAR",
    "status": "VARCHAR",
    "reason": "VARCHAR",
}
# Each of these is filled from the fact of its name, as the checks' measures are.
_FACTS = {
    "dataset": "VARCHAR",
    "episode_index": "BIGINT",
    "robot_type": "VARCHAR",
    "fps": "DOUBLE",
    "cameras": "VARCHAR[]",
    "num_cameras": "BIGINT",
    "width": "BIGINT",
    "height": "BIGINT",
    "codec": "VARCHAR",
    "keyframe_interval": "BIGINT",
    "joint_units": "VARCHAR",
    "format_version": "VARCHAR",
    "action_dim": "BIGINT",
    "state_dim": "BIGINT",
    "source_demo": "VARCHAR[]",
    "source_object": "VARCHAR",
    "source_path": "VARCHAR",
    "target": "VARCHAR",
    "t": "DOUBLE",
    "first_seen_as": "VARCHAR",
}
_DERIVED = {"trajectory_hash": "VARCHAR", "robot": "VARCHAR", "source_split": "VARCHAR"}
# A shard holds JSON as plain text, which every reader of Parquet takes.
_JSON = {"facts": "VARCHAR", "metadata": "VARCHAR"}
# Users see it among the `labels`, where their own label overrides it.
RECORDED_SUCCESS = {"recorded_success": "BOOLEAN"}
_STREAM = "stream VARCHAR, kind VARCHAR, dtype VARCHAR, shape BIGINT[], rate DOUBLE, count BIGINT"
_TOPIC = (
    "topic VARCHAR, type VARCHAR, messages BIGINT, rate DOUBLE, offset_ms DOUBLE, "
    "worst_age_ms DOUBLE, worst_step BIGINT, repeats BIGINT, holds BOOLEAN"
)


def episode_columns() -> Columns:
    """Those that users see in `episodes`."""
    measured = {measure.name: measure.sql_type for measure in measures()}
    return _ROW | _FACTS | measured | _DERIVED | _JSON


def listed_columns() -> Columns:
    """With those that the catalog's `labels`, `near_duplicates`, `streams` and `topics` need."""
    further = {
        SIGNATURE: "VARCHAR",
        "streams": f"STRUCT({_STREAM})[]",
        "topics": f"STRUCT({_TOPIC})[]",
    }
    return episode_columns() | RECORDED_SUCCESS | further


def shard_columns() -> Columns:
    """With the rest of the `Episode` as JSON, which says where each of its streams lies."""
    return listed_columns() | {"episode": "VARCHAR"}


def values_of(row: EpisodeRow, episode: Episode | None = None) -> dict[str, Any]:
    """One row of the table, by column. Facts that have no column are among the values too."""
    facts = {name: fact for name, fact in row.facts.items() if name != SIGNATURE}  # it is long
    values = {**row.facts, **msgspec.structs.asdict(row), "facts": _json_text(facts)}
    values |= {"trajectory_hash": row.trajectory_hash, "robot": robot_of(row.facts)}
    if episode:
        values["source_split"] = episode.split
        values["metadata"] = _json_text(episode.metadata)
        values["recorded_success"] = as_flag(episode.metadata.get(SUCCESS))
    if episode and episode.streams:
        values["streams"] = [_stream_values(stream, episode) for stream in episode.streams]
        values["topics"] = episode.topics or None
        values["episode"] = _json_text(msgspec.structs.replace(episode, metadata={}))
    return values


def from_json(text: str, columns: Columns) -> str:
    """The SQL that makes a row of each object in a JSON array. `text` is an SQL expression.

    It is the one way to hand DuckDB many rows that needs neither pandas nor pyarrow.
    """
    shape = sql_literal(_json_text([columns]))
    return f"SELECT unnest(from_json({text}, {shape}), max_depth := 2)"


def _json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _stream_values(stream: Stream, episode: Episode) -> dict[str, Any]:
    return {
        "stream": stream.name,
        "kind": stream.kind,
        "dtype": stream.dtype,
        "shape": stream.shape,
        "rate": _rate(stream, episode),
        "count": stream.count if stream.is_camera else episode.num_steps,
    }


def _rate(stream: Stream, episode: Episode) -> float | None:
    """Samples for each second, where the stream's clock or the episode's rate says it."""
    match stream.clock:
        case Regular(period_seconds=period) if period > 0:
            return 1 / period
        case Stamped(seconds=seconds) if len(seconds) > 1 and seconds[-1] > seconds[0]:
            return (len(seconds) - 1) / (seconds[-1] - seconds[0])
    return episode.fps if stream.positions is None else None
