"""Episodes that were sound at their last good build, and whose raw files no longer are.

`episodes` calls them ok, since the outputs of that build are still served.
"""

import os
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask, listed
from robo_assets.core.digest import hash_file
from robo_assets.core.home import Home

_QUICK_TO_HASH_BYTES = 128 << 20


class RawStatus(NamedTuple):
    status: Literal["broken", "changed"]
    reason: str


def changed_or_broken(
    catalog: DuckDBPyConnection, home: Home, episode_ids: list[str] | None = None
) -> dict[str, RawStatus]:
    """By id, among `episode_ids` or all. A file is judged by its size: only `verify` reads it."""
    among = "true" if episode_ids is None else f"episode_id IN {listed('ids')}"
    parameters = {} if episode_ids is None else {"ids": episode_ids}
    own_files = f"""
        WITH usable AS (FROM episodes WHERE status = 'ok' AND {among}),
        own AS (
            SELECT episode_id, path FROM usable
            UNION SELECT episode_id, source_path FROM lineage SEMI JOIN usable USING (episode_id)
        )
    """
    result, root = {}, str(home.root)

    @cache
    def size(path: str) -> int | None:
        try:
            return os.stat(os.path.join(root, path)).st_size  # pathlib is slow for this many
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


def rewritten(catalog: DuckDBPyConnection, home: Home, episode_ids: list[str]) -> set[str]:
    """Those whose own file is small, was touched since its build, and has other content."""
    query = f"""
        SELECT path, hash, epoch(finished_at), list(episode_id)
        FROM episodes JOIN raw_files USING (path, asset, partition_key)
        JOIN stored.materializations ON record = materialization_id
        WHERE episode_id IN {listed("ids")} AND bytes <= {_QUICK_TO_HASH_BYTES} GROUP BY ALL
    """
    found = set()
    for name, content, built_at, ids in ask(catalog, query, ids=episode_ids).rows:
        path = home.absolute(name)
        with suppress(OSError):  # `changed_or_broken` tells of a file that is gone
            if path.is_file() and path.stat().st_ctime > built_at and hash_file(path) != content:
                found.update(ids)
    return found
