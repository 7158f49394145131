"""A shard: one Parquet file of the episode table. It is named by its hash, and never changes."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xxhash
from msgspec import Struct

from robo_assets.core.duckdb_memory import cursor
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.names import sql_literal

DAMAGED = "This shard of the episode table is missing or damaged."
RESTORE = (
    "Restore it from a backup, or from a file of the same name in a snapshot's .lineage/. The "
    "partition's episodes.parquet will do too, if `xxh128sum` gives that name for it. As a last "
    "resort, delete its folder and run `robo-assets build --replace`. That loses the partition's "
    "history, which can change which episodes are held out."
)


class Shard(Struct, frozen=True, omit_defaults=True, gc=False):
    """It lies beside the manifests that list it. Successive builds share those that stay equal."""

    hash: str
    num_episodes: int
    # The status of each episode that is not ok, by id. With it, most commands open no shard.
    left_out: dict[str, str] = {}
    path: str = ""  # absolute; a stored manifest leaves it out

    @property
    def file_name(self) -> str:
        return f"{self.hash}.parquet"

    @property
    def is_intact(self) -> bool:
        path = Path(self.path)
        return path.is_file() and xxhash.xxh3_128_hexdigest(path.read_bytes()) == self.hash

    def require_intact(self) -> None:
        """Parquet has no checksum of its own, and a changed byte could be a changed value."""
        if not self.is_intact:
            raise RoboAssetsError(f"{self.path}: {DAMAGED} {RESTORE}")


def read_parquet(shards: Sequence[Shard]) -> str:
    """The SQL that reads these shards in place. Each has the columns of its own release."""
    for shard in shards:
        shard.require_intact()
    paths = ", ".join(sql_literal(as_glob(shard.path)) for shard in shards)
    options = "hive_partitioning = false"
    if len(shards) > 1:
        options += ", union_by_name = true"
    return f"read_parquet([{paths}], {options})"


def as_glob(path: str) -> str:
    """DuckDB takes a path for a glob, in which no backslash can be matched."""
    if (escaped := glob.escape(path)) != path and "\\" in path:
        raise RoboAssetsError(
            f"{path}: DuckDB cannot read a path that has both a backslash and one of * ? [. "
            "Rename the folder that has the backslash."
        )
    return escaped


def select(shards: Sequence[Shard], columns: str, where: str = "true") -> list[tuple[Any, ...]]:
    """These columns of the rows, in the table's order."""
    if not shards:
        return []
    with cursor() as connection:
        query = f"SELECT {columns} FROM {read_parquet(shards)} WHERE {where}"
        return connection.execute(query).fetchall()
