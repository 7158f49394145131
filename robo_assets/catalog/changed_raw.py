"""Episodes that were sound at their last good build, and whose raw files no longer are.

`episodes` calls them ok, since the outputs of that build are still served.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask, listed
from robo_assets.core.home import Home
from robo_assets.records.hashing import Hasher
from robo_assets.storage import file_status, forget_remote_files, stamp_of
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
    among = "true" if episode_ids is None else f"episode_id IN {listed('ids')}"
    parameters = {} if episode_ids is None else {"ids": episode_ids}
    own_files = f"""
        WITH usable AS (FROM episodes WHERE status = 'ok' AND {among}),
        own AS (
            SELECT episode_id, path FROM usable
            UNION SELECT episode_id, source_path FROM lineage SEMI JOIN usable USING (episode_id)
        )
    """
    result = dict(_rewritten(catalog, home, episode_ids)) if episode_ids else {}

    @cache
    def size(path: str) -> int | None:
        try:
            return stamp_of(home.absolute_text(path)).size
        except OSError:
            return None

    query = f"""
        {own_files} SELECT episode_id, path, list(DISTINCT bytes)
        FROM own JOIN raw_files USING (path) GROUP BY ALL ORDER BY path DESC
    """
    for episode_id, path, sizes in ask(catalog, query, **parameters).rows:
        if (now := size(path)) is None:
            reason = (
                f"{path} is gone, or cannot be reached. Restore it, or see `robo-assets status`."
            )
            result[episode_id] = RawStatus("changed", reason)
        elif now not in sizes:
            reason = (
                f"{path} had {sizes[0]:,} bytes at its last good build, and has {now:,} now. "
                "Run `robo-assets build` to check it."
            )
            result[episode_id] = RawStatus("changed", reason)

    query = f"""
        {own_files}, errors AS (
            SELECT f.*, asset, partition_key
            FROM stored.findings f JOIN stored.setbacks USING (record) WHERE severity = 'error'
        )
        SELECT episode_id, min(message) FROM (
            SELECT episode_id, asset, partition_key, message FROM errors
            UNION ALL
            SELECT own.episode_id, asset, partition_key, message FROM errors JOIN own USING (path)
            WHERE NOT contains(coalesce(errors.episode_id, ''), '#')  -- one part of a shared file
        ) SEMI JOIN usable USING (episode_id, asset, partition_key) GROUP BY ALL
    """
    for episode_id, message in ask(catalog, query, **parameters).rows:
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
