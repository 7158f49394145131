"""Writes a partition's episodes as shards of the episode table."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from xxhash import xxh32_intdigest

from robo_assets.checks.runner import compare_episodes
from robo_assets.core.digest import digest
from robo_assets.core.duckdb_memory import cursor
from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION, EpisodeRow, Origin
from robo_assets.core.names import printable, sql_literal
from robo_assets.core.plan import Output, Result
from robo_assets.core.recipe import Request
from robo_assets.core.shard import Shard, read_parquet
from robo_assets.episode.record import Episode, relocated
from robo_assets.records import atomic_io
from robo_assets.storage.file_hash import hash_file
from robo_assets.table.columns import from_json, shard_columns, values_of

TABLE_FILE = "episodes.parquet"

# A shard has about this many episodes, or fewer where their JSON would pass about this size.
EPISODES_PER_SHARD = 1000
_BYTES_PER_SHARD = 4 << 20


class _Encoded(NamedTuple):
    row: EpisodeRow
    json: bytes


def with_table(
    result: Result,
    request: Request[Any],
    episodes: Mapping[str, Episode],
    origins: Sequence[Origin],
    scratch: Path,
) -> Result:
    """Writes the result's shards, and makes all their rows its one output, for users to read."""
    shards = write_shards(request.scope.home, scratch, result.episodes, episodes)
    whole = Path(shards[0].path)
    if len(shards) > 1:
        whole = scratch / TABLE_FILE
        write_parquet(f"FROM {read_parquet(shards)}", whole)
    # A set holds the hashes of raw files, so it must turn stale with any of them.
    memory = {**result.memory, "raw": digest([raw.content_hash for raw in request.inputs])}
    outputs = [Output(TABLE_FILE, whole, origins, entry=True)]
    return dataclasses.replace(result, outputs=outputs, shards=shards, memory=memory)


def write_shards(
    home: Home, folder: Path, rows: Sequence[EpisodeRow], episodes: Mapping[str, Episode]
) -> list[Shard]:
    """Writes them into a scratch folder. All paths are absolute.

    `episodes` are by id. One that no set can take has no streams, but may have metadata.
    """
    encoded = (_encoded(home, row, episodes.get(row.episode_id)) for row in compare_episodes(rows))
    return [_write(folder / f"shard-{number}", run) for number, run in enumerate(_runs(encoded))]


def recorded_row(home: Home, row: EpisodeRow) -> EpisodeRow:
    return replace(row, path=home.relative(row.path), task=printable(row.task))


def _encoded(home: Home, row: EpisodeRow, episode: Episode | None) -> _Encoded:
    row = recorded_row(home, row)
    values = values_of(row, episode and relocated(episode, home.relative))
    return _Encoded(row, msgspec.json.encode(values))


def _runs(episodes: Iterator[_Encoded]) -> Iterator[list[_Encoded]]:
    """Each episode decides by its own id whether a shard begins with it.

    So one that comes or goes changes its own shard, and leaves the others as they are. There is
    always one shard, so that an empty table has its columns.
    """
    run: list[_Encoded] = []
    for episode in episodes:
        chance = max(1 / EPISODES_PER_SHARD, len(episode.json) / _BYTES_PER_SHARD)
        is_boundary = xxh32_intdigest(episode.row.episode_id.encode()) < chance * 2**32
        if run and is_boundary:
            yield run
            run = []
        run.append(episode)
    yield run


def _write(path: Path, episodes: Sequence[_Encoded]) -> Shard:
    text = b"[" + b",".join(episode.json for episode in episodes) + b"]"
    # A literal is quicker than a parameter, with which DuckDB plans the query twice.
    write_parquet(from_json(sql_literal(text.decode()), shard_columns()), path)
    atomic_io.sync(path, empty_drive_cache=False)  # the commit does that
    left_out = {row.episode_id: row.status for row, _ in episodes if row.status != "ok"}
    return Shard(hash_file(path), len(episodes), dict(left_out), str(path))


def write_parquet(query: str, path: Path) -> None:
    """Writes the rows of an SQL query."""
    options = f"FORMAT parquet, COMPRESSION zstd, KV_METADATA {{format_version: {FORMAT_VERSION}}}"
    with atomic_io.writing(path), cursor() as connection:
        connection.execute(f"COPY ({query}) TO {sql_literal(str(path))} ({options})")
