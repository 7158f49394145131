"""Episodes that were sound at their last good build, and whose raw files no longer are.

`episodes` calls them ok, since the outputs of that build are still served.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask, column, listed
from robo_assets.core.home import Home
from robo_assets.core.uris import scheme_of
from robo_assets.records.hashing import Hasher
from robo_assets.storage import file_status, forget_remote_files, preload, stamp_of
from robo_assets.storage.file_hash import hash_file

_QUICK_TO_HASH_BYTES = 128 << 20


class RawStatus(NamedTuple):
    status: Literal["broken", "changed"]
    reason: str


def changed_or_broken(
    catalog: DuckDBPyConnection, home: Home, episode_ids: list[str] | None = None
) -> dict[str, RawStatus]:
    """By id, among `episode_ids` or all. Among all, a file is judged by its size alone."""
    forget_remote_files()
    if episode_ids is None:
        return raw_statuses(catalog, resized_files(catalog, home))
    query = f"""
        SELECT path FROM stored.chosen_episodes WHERE episode_id IN {listed("ids")}
        UNION SELECT source_path FROM lineage WHERE episode_id IN {listed("ids")}
    """
    resized = resized_files(catalog, home, column(catalog, query, ids=episode_ids))
    statuses = raw_statuses(catalog, resized)
    among = {name: statuses[name] for name in episode_ids if name in statuses}
    return dict(_rewritten(catalog, home, episode_ids)) | among


def resized_files(
    catalog: DuckDBPyConnection, home: Home, paths: list[str] | None = None
) -> dict[str, str]:
    """By path, among `paths` or all: how each differs whose size no present build has seen."""
    among = "true" if paths is None else f"path IN {listed('paths')}"
    query = f"""
        SELECT list(path), list(bytes) FROM stored.inputs SEMI JOIN stored.served USING (record)
        WHERE {among} GROUP BY record
    """
    resized, same = {}, set()
    for names, sizes in ask(catalog, query, **({} if paths is None else {"paths": paths})).rows:
        files = list(map(home.absolute_text, names))
        if paths is None and len(remote := list(filter(scheme_of, files))) > 1:
            preload(os.path.commonpath(remote))  # or each would take a request
        for name, file, size in zip(names, files, sizes, strict=True):
            try:
                now = stamp_of(file).size
            except OSError:
                resized[name] = (
                    f"{name} is gone, or cannot be reached. Restore it, or see "
                    "`robo-assets status`."
                )
                continue
            if now == size:
                same.add(name)
            else:
                resized[name] = (
                    f"{name} had {size:,} bytes at its last good build, and has {now:,} now. "
                    "Run `robo-assets build` to check it."
                )
    return {name: reason for name, reason in resized.items() if name not in same}


def raw_statuses(catalog: DuckDBPyConnection, resized: Mapping[str, str]) -> dict[str, RawStatus]:
    """By id: the episodes that these files or a failed build concern. It looks at no file."""
    own_files = """
        WITH usable AS NOT MATERIALIZED (FROM episodes WHERE status = 'ok'),
        own AS (
            SELECT episode_id, path FROM usable
            UNION ALL
            SELECT episode_id, source_path FROM lineage SEMI JOIN usable USING (episode_id)
        )
    """
    result = {}
    if resized:
        query = f"""
            {own_files} SELECT episode_id, min(path) FROM own
            WHERE path IN {listed("paths")} GROUP BY ALL
        """
        for episode_id, path in ask(catalog, query, paths=list(resized)).rows:
            result[episode_id] = RawStatus("changed", resized[path])
    if column(catalog, "SELECT 1 FROM stored.setbacks LIMIT 1"):
        query = f"""
            {own_files}, errors AS (
                SELECT f.*, asset, partition_key
                FROM stored.findings f JOIN stored.setbacks USING (record) WHERE severity = 'error'
            )
            SELECT episode_id, min(message) FROM (
                SELECT episode_id, asset, partition_key, message FROM errors
                UNION ALL
                SELECT own.episode_id, asset, partition_key, message
                FROM errors JOIN own USING (path)
                WHERE NOT contains(coalesce(errors.episode_id, ''), '#')  -- a part of a shared file
            ) SEMI JOIN usable USING (episode_id, asset, partition_key) GROUP BY ALL
        """
        for episode_id, message in ask(catalog, query).rows:
            result[episode_id] = RawStatus("broken", message)
    return result


def _rewritten(
    catalog: DuckDBPyConnection, home: Home, episode_ids: list[str]
) -> Iterator[tuple[str, RawStatus]]:
    """Those whose own file was touched since its build, and is not known to be the same."""
    query = f"""
        SELECT asset, partition_key, path, hash, epoch(finished_at), list(episode_id)
        FROM episodes e JOIN raw_files USING (path, asset, partition_key)
        JOIN (SELECT record AS materialization_id, finished_at FROM stored.materializations)
            USING (materialization_id)
        WHERE episode_id IN {listed("ids")} AND status = 'ok' GROUP BY ALL
    """
    hasher = cache(lambda asset, key: Hasher(home, asset, key, "raw"))
    for asset, key, name, content, built_at, ids in ask(catalog, query, ids=episode_ids).rows:
        with suppress(OSError):  # a file that is gone has no size either
            status = file_status(path := home.absolute(name))
            if status.content_hash or status.stamp.ctime_ns / 1e9 > built_at:
                is_small = status.is_regular and status.stamp.size <= _QUICK_TO_HASH_BYTES
                known = status.content_hash or hasher(asset, key).known(path)
                if (known or (is_small and hash_file(path))) != content:
                    reason = f"{name} was touched after its last build. Run `robo-assets build`."
                    yield from ((one, RawStatus("changed", reason)) for one in ids)
