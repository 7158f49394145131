"""Where an output came from."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import untraced_snapshots
from robo_assets.catalog.lookup import episodes_by_name, raw_path, recorded_path, typed_path
from robo_assets.catalog.queries import Answer, ask, column
from robo_assets.core.errors import RoboAssetsError, UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.names import counted, human_bytes, printable
from robo_assets.storage.file_hash import hash_file

_SHOWN_BUILDS = 3  # of each upstream asset
_SHOWN_EPISODES = 20
_SHOWN_FILES = 10  # of each episode

OUTPUTS = """
    SELECT path, path AS output_path, materialization_id, bytes, hash FROM files
    UNION ALL SELECT path, output_path, materialization_id, bytes, hash FROM snapshot_files
"""
_OF_OUTPUT = "materialization_id = $id AND output_path = $output"


@dataclass(frozen=True)
class Output:
    path: str  # where it is: among the outputs, in a snapshot, or anywhere as a copy
    output_path: str  # as its materialization named it
    materialization_id: str
    bytes: int
    hash: str

    @property
    def key(self) -> dict[str, str]:
        return {"id": self.materialization_id, "output": self.output_path}


def find_output(catalog: DuckDBPyConnection, home: Home, typed: str) -> Output | None:
    """By its path; a file that is elsewhere, by its content. None for raw data."""
    if path := recorded_path(catalog, home, typed, f"SELECT path FROM ({OUTPUTS})"):
        for problem in untraced_snapshots(catalog).values():
            if path.startswith(f"{problem.path}/"):
                raise RoboAssetsError(problem.message)
        if rows := ask(catalog, f"FROM ({OUTPUTS}) WHERE path = $path", path=path).rows:
            return Output(*rows[0])
        query = f"SELECT min(path) FROM ({OUTPUTS}) WHERE starts_with(path, $path || '/')"
        example = column(catalog, query, path=path)[0]
        raise UsageError(f"{path} is a folder. Give --episode, or name one file, such as {example}")
    if raw_path(catalog, home, typed) or episodes_by_name(catalog, home, typed):
        return None
    path = typed_path(home, typed)
    if os.path.isfile(path) and (copy := _same_content(catalog, home, path)):
        return copy
    if os.path.lexists(path) and Path(path).is_relative_to(home.root / "raw"):
        return None
    query = """
        SELECT name FROM (
            SELECT path FROM files UNION SELECT unnest([episode_id, path]) FROM episodes
        ) t(name) ORDER BY jaro_winkler_similarity(name, $typed) DESC, name LIMIT 5
    """
    close = column(catalog, query, typed=printable(typed))
    raise UsageError(
        f"{printable(typed)} is no output of {home.root}, no copy of one, and no episode. "
        + did_you_mean(printable(typed), close)
    )


def _same_content(catalog: DuckDBPyConnection, home: Home, path: str) -> Output | None:
    query = """
        SELECT f.path, f.record, f.bytes, f.hash
        FROM stored.files f JOIN stored.materializations m ON m.record = f.record
        WHERE f.hash = $hash ORDER BY m.finished_at DESC, f.path LIMIT 1
    """
    rows = ask(catalog, query, hash=hash_file(path)).rows
    return Output(home.relative(path), *rows[0]) if rows else None


def doubt(home: Home, output: Output) -> str | None:
    """What a look at the file, short of reading it, says against the catalog's answer."""
    try:
        if home.absolute(output.path).stat().st_size == output.bytes:
            return None
    except OSError:
        return f"{output.path} is missing. This is what was built there."
    return f"{output.path} has changed since it was built. Run `robo-assets verify`."


def origins(catalog: DuckDBPyConnection, output: Output) -> Answer:
    query = f"FROM lineage_history WHERE {_OF_OUTPUT} ORDER BY episode_id, source_path"
    return ask(catalog, query, **output.key)


def chain(catalog: DuckDBPyConnection, output: Output) -> Iterator[str]:
    """Lines that lead from the file, through each build behind it, to the raw files."""
    yield output.path
    if output.path != output.output_path:
        yield f"  a copy of {output.output_path}"
    yield f"  {human_bytes(output.bytes)}, hash {output.hash}"
    yield from _builds(catalog, output)
    yield from _raw_files(catalog, output)


def _builds(catalog: DuckDBPyConnection, output: Output) -> Iterator[str]:
    """Upstream partitions that hold none of the file's raw files are left out."""
    query = f"""
        SELECT
            asset, partition_key, materialization_id, is_current, run_id, code_version, settings,
            strftime(finished_at AT TIME ZONE 'UTC', '%Y-%m-%d %H:%M:%S UTC')
        FROM materializations
        WHERE materialization_id IN (SELECT ancestor FROM stored.ancestors WHERE record = $id)
            AND (materialization_id = $id OR materialization_id IN (
                SELECT record FROM stored.origins WHERE episode_id IN (
                    SELECT episode_id FROM lineage_history WHERE {_OF_OUTPUT}
                )
            ))
        ORDER BY materialization_id = $id DESC, max(finished_at) OVER (PARTITION BY asset) DESC,
            partition_key
    """
    by_asset = defaultdict(list)
    for asset, *build in ask(catalog, query, **output.key).rows:
        by_asset[asset].append(build)
    for asset, builds in by_asset.items():
        for key, build_id, is_current, run_id, version, settings, at in builds[:_SHOWN_BUILDS]:
            link = "built by" if build_id == output.materialization_id else "from"
            yield f"{link} {asset} [{key}] at {at}{'' if is_current else ', since replaced'}"
            if values := json.loads(settings):
                pairs = (f"{name} = {_as_json(value)}" for name, value in values.items())
                yield f"  settings: {', '.join(pairs)}"
            yield f"  code version {version}, Dagster run {run_id}, materialization {build_id}"
        if more := len(builds[_SHOWN_BUILDS:]):
            yield f"and {counted(more, 'more partition')} of {asset}"


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _raw_files(catalog: DuckDBPyConnection, output: Output) -> Iterator[str]:
    by_episode = defaultdict(list)
    for *_, episode_id, source_path in origins(catalog, output).rows:
        by_episode[episode_id].append(source_path)
    shared = by_episode.pop(None, [])
    query = f"""
        SELECT episode_id, demo, source_demo, source_path FROM demo_lineage_history
        WHERE {_OF_OUTPUT}
    """
    demos = {episode_id: rest for episode_id, *rest in ask(catalog, query, **output.key).rows}
    yield f"from {counted(len(by_episode), 'episode')}"
    for episode_id, paths in list(by_episode.items())[:_SHOWN_EPISODES]:
        demo, source_demos, source_file = demos.get(episode_id, (None, None, None))
        yield f"  {episode_id}" + (f", here {demo}" if demo else "")
        yield from _some(paths, "    ")
        if source_demos:
            yield f"    generated from {', '.join(source_demos)} of {source_file}"
    if (more := len(by_episode) - _SHOWN_EPISODES) > 0:
        yield f"  and {counted(more, 'more episode')}; --format csv lists them all"
    if shared:
        yield "and from"
        yield from _some(shared, "  ")


def _some(paths: list[str], indent: str) -> Iterator[str]:
    yield from (indent + path for path in paths[:_SHOWN_FILES])
    if more := len(paths[_SHOWN_FILES:]):
        yield f"{indent}and {counted(more, 'more file')}; --format csv lists them all"
