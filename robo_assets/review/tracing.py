"""From an episode to the outputs that hold it, and from an output's frame to the raw one."""

import posixpath
from typing import Any

from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import changed_or_broken
from robo_assets.catalog.queries import Answer, ask, column
from robo_assets.catalog.why import OUTPUTS, Output, chain, doubt
from robo_assets.catalog.why_episode_frame import entry_files, episode_frame_origins
from robo_assets.catalog.why_frame import frame_origins
from robo_assets.catalog.why_messages import TOPIC, with_stamps
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import some, split_key
from robo_assets.formats.lerobot.info import INFO_FILE
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.review.footage import Footage, NotFound
from robo_assets.review.live_catalog import records
from robo_assets.review.output_places import asset_title
from robo_assets.review.statuses import NATURAL_ORDER
from robo_assets.review.timeline import step_of
from robo_assets.review.traced_pictures import output_picture, raw_picture, recorded_camera

_SUGGESTIONS = 30
_SHOWN_EPISODES = 20
_SHOWN_FILES = 4  # of each episode


def holders(catalog: DuckDBPyConnection, episode_id: str) -> list[dict[str, Any]]:
    """Each present output and each snapshot, with its files and the episode's frames in them."""
    query = """
        WITH
            former AS MATERIALIZED (
                SELECT materialization_id, former_id FROM stored.moved_since_snapshot
                WHERE episode_id = $id
            ),
            held AS MATERIALIZED (
                SELECT DISTINCT materialization_id, output_path, asset, partition_key
                FROM lineage_history LEFT JOIN former USING (materialization_id)
                WHERE episode_id = coalesce(former_id, $id)
                    AND asset NOT IN (SELECT asset FROM stored.assets WHERE is_episode_table)
            ),
            spans AS (
                SELECT materialization_id, output_path, min(frame) AS frame, max(frames) AS frames
                FROM (
                    SELECT record AS materialization_id, output_path, min(output_start) AS frame,
                        sum("count")::BIGINT AS frames
                    FROM stored.frames LEFT JOIN former ON materialization_id = record
                    WHERE episode_id = coalesce(former_id, $id)
                    GROUP BY record, output_path, stream, topic
                ) GROUP BY ALL
            ),
            places AS (
                SELECT *, output_path AS path, NULL AS snapshot FROM held
                WHERE materialization_id IN (SELECT record FROM stored.served)
                UNION ALL
                SELECT held.*, path, snapshot
                FROM held JOIN snapshot_files USING (materialization_id, output_path)
            )
        SELECT asset, partition_key, snapshot, max(frames) AS frames,
            list({path: path, frame: frame} ORDER BY frame IS NULL, path) AS files
        FROM places LEFT JOIN spans USING (materialization_id, output_path)
        GROUP BY asset, partition_key, snapshot ORDER BY snapshot NULLS FIRST, asset, partition_key
    """
    return records(catalog, query, id=episode_id)


def outputs_like(catalog: DuckDBPyConnection, typed: str) -> list[str]:
    """Exports' folders first, and then the files that hold frames."""
    query = f"""
        SELECT path FROM (
            SELECT path, 1 + (output_path NOT IN (SELECT output_path FROM stored.frames))::INT
            FROM ({OUTPUTS})
            UNION ALL
            SELECT path[:-length($entry) - 1], 0 FROM ({OUTPUTS}) WHERE ends_with(path, $entry)
        ) t(path, rank)
        WHERE contains(lower(path), lower($typed)) ORDER BY rank, path
        LIMIT {_SUGGESTIONS}
    """
    return column(catalog, query, typed=typed, entry=f"/{INFO_FILE}")


def trace(
    catalog: DuckDBPyConnection,
    home: Home,
    footage: Footage,
    path: str,
    episode: int | None,
    frame: int | None,
) -> dict[str, Any]:
    """Unlike `why`, it looks at no file that the catalog does not list."""
    output = _listed_output(catalog, home, path)
    if episode is not None:
        columns, rows = episode_frame_origins(catalog, home, output, episode, frame or 0)
    elif frame is not None and home.absolute(path).is_dir():
        raise UsageError("In a dataset's folder a frame counts within an episode. Give that too.")
    elif frame is not None:
        columns, rows = frame_origins(catalog, home, output, frame)
    else:
        columns, rows = [], []
    columns, rows = with_stamps(home, Answer(columns, rows))
    origins = [dict(zip(columns, row, strict=True)) for row in rows]
    for origin in origins:
        origin["step"] = None
        if origin.get("stamp_ns"):  # JavaScript would round it
            origin["stamp_ns"] = str(origin["stamp_ns"])
        name = origin["episode_id"]
        if _is_as_built(catalog, output, name) and not changed_or_broken(catalog, home, [name]):
            recording, raw = footage.recording(name), origin["source_path"]
            origin["step"] = step_of(
                recording.episode,
                recording.positions,
                str(home.absolute(raw)),
                origin["source_frame"],
                origin.get(TOPIC),
            )
            camera = recorded_camera(catalog, home, output, origin, recording)
            if camera and origin["step"] is not None:
                origin["camera"] = camera
                origin["raw"] = raw_picture(recording, camera, origin["step"])
        is_picture = "camera" in origin or short_name(origin["stream"]) != origin["stream"]
        if is_picture:
            origin["output"] = output_picture(catalog, home, output, origin)
    return {
        "origins": origins,
        "file": {"path": output.path, "built_as": output.output_path, "bytes": output.bytes},
        "builds": _builds(catalog, output),
        "episodes": _episodes(catalog, output),
        "chain": list(chain(catalog, output)),
        "doubt": doubt(home, output),
    }


def _builds(catalog: DuckDBPyConnection, output: Output) -> list[dict[str, Any]]:
    """Each kind of build that the file's episodes went through, the earliest first."""
    query = """
        SELECT asset, list(partition_key ORDER BY partition_key) AS keys,
            bool_and(is_current) AS is_current, epoch_ms(max(finished_at)) AS finished_ms
        FROM materializations
        WHERE materialization_id IN (SELECT ancestor FROM stored.ancestors WHERE record = $id)
            AND (materialization_id = $id OR materialization_id IN (
                SELECT record FROM stored.origins WHERE episode_id IN (
                    SELECT episode_id FROM stored.origins
                    WHERE record = $id AND output_path = $output
                )
            ))
        GROUP BY asset ORDER BY finished_ms
    """
    builds = records(catalog, query, **output.key)
    for build in builds:
        build["title"] = asset_title(build["asset"])
        build["of"] = some([split_key(key)[1] for key in build["keys"]])
        build["key"] = build.pop("keys")[0]
    return builds


def _episodes(catalog: DuckDBPyConnection, output: Output) -> list[dict[str, Any]]:
    query = f"""
        SELECT episode_id, min(DISTINCT source_path, {_SHOWN_FILES}) AS paths,
            count(DISTINCT source_path) AS files, count(*) OVER () AS total
        FROM stored.origins WHERE record = $id AND output_path = $output AND episode_id IS NOT NULL
        GROUP BY episode_id ORDER BY {NATURAL_ORDER} LIMIT {_SHOWN_EPISODES}
    """
    return records(catalog, query, **output.key)


def _listed_output(catalog: DuckDBPyConnection, home: Home, typed: str) -> Output:
    """A dataset's folder stands for its entry file."""
    for name in ("", *entry_files()):
        path = home.relative(posixpath.normpath(posixpath.join(typed, name)))
        if found := ask(catalog, f"FROM ({OUTPUTS}) WHERE path = $path", path=path).rows:
            return Output(*found[0])
    raise NotFound(f"{typed} is no output of this home. Type a part of its name, and choose.")


def _is_as_built(catalog: DuckDBPyConnection, output: Output, episode_id: str) -> bool:
    """A snapshot may hold an earlier recording under the same id."""
    query = """
        SELECT 1 FROM stored.episodes built JOIN episodes USING (episode_id, content_hash)
        WHERE episode_id = $episode
            AND record IN (SELECT ancestor FROM stored.ancestors WHERE record = $id)
    """
    return bool(column(catalog, query, episode=episode_id, id=output.materialization_id))
