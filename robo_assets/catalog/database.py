"""The DuckDB file itself: creating it, loading rows into it, and opening it to read."""

import os
import tempfile
import tomllib
import uuid
from collections import defaultdict
from pathlib import Path

import duckdb
import msgspec
from duckdb import DuckDBPyConnection

from robo_assets.catalog.loading import Rows
from robo_assets.catalog.record_keys import SCHEMA_FILES, Records
from robo_assets.checks.registry import measures
from robo_assets.core.digest import digest
from robo_assets.core.duckdb_memory import interruptible
from robo_assets.core.names import sql_literal
from robo_assets.core.shard import Shard
from robo_assets.table.columns import from_json, listed_columns
from robo_assets.table.reading import rows_in_place

_BATCH_BYTES = 1 << 20
_BATCH_SHARDS = 100
_WRITING: dict[str, str | bool | int | float | list[str]] = {
    "storage_compatibility_version": "v1.0.0",
    "threads": 1,
    "memory_limit": "600MB",  # beyond that it spills to the disk
}


class Unusable(OSError):
    """DuckDB cannot read or write the file."""


def attach(path: Path) -> DuckDBPyConnection:
    # `duckdb.connect(path)` would return this process's earlier instance, and so an old file.
    spill = os.path.join(tempfile.gettempdir(), f"robo-assets-{uuid.uuid4().hex}")
    connection = duckdb.connect(config={"temp_directory": spill})
    try:
        with interruptible(connection):
            connection.execute(
                f"ATTACH {sql_literal(str(path))} AS catalog (READ_ONLY); USE catalog"
            )
            connection.execute("SET TimeZone = 'UTC'")  # pytz fails on some values of $TZ
    except duckdb.Error as cause:
        connection.close()
        raise Unusable(str(cause)) from None
    return connection


def update(path: Path, wanted: Records) -> None:
    """Makes the file, which need not exist, hold just the wanted records."""
    is_new = not path.exists()
    settings = _WRITING | {"temp_directory": f"{path}.spill"}
    try:
        with duckdb.connect(config=settings) as connection, interruptible(connection):
            connection.execute(f"ATTACH {sql_literal(str(path))} AS catalog; USE catalog; BEGIN")
            _hide_progress_bar(connection)
            if is_new:
                _create(connection)
            _load(connection, wanted)
            connection.execute("COMMIT; CHECKPOINT catalog")
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalError) as cause:
        raise Unusable(str(cause)) from None


def _create(connection: DuckDBPyConnection) -> None:
    here = Path(__file__).parent
    columns = ", ".join(f'"{name}" {kind}' for name, kind in listed_columns().items())
    connection.execute("CREATE SCHEMA stored")
    own = "record VARCHAR, is_overruled BOOLEAN NOT NULL DEFAULT false"
    connection.execute(f"CREATE TABLE stored.episodes ({own}, {columns})")
    for name in SCHEMA_FILES:
        connection.execute((here / name).read_text(encoding="utf-8"))
    comments = tomllib.loads((here / "comments.toml").read_text(encoding="utf-8"))
    shared = comments.pop("columns")
    comments["episodes"] |= {measure.name: measure.description for measure in measures()}
    statements = []
    for view, view_comments in comments.items():
        statements.append(f"COMMENT ON VIEW {view} IS {sql_literal(view_comments['_'])}")
        for column in connection.view(view).columns:
            text = view_comments.get(column) or shared[column]
            statements.append(f'COMMENT ON COLUMN {view}."{column}" IS {sql_literal(text)}')
    connection.execute(";".join(statements))


def _load(connection: DuckDBPyConnection, wanted: Records) -> None:
    tables = _Tables(connection)
    loaded = {key for (key,) in connection.execute("FROM stored.records").fetchall()}
    compared = f"compared {digest(sorted(wanted.builds))}"
    tables.delete(loaded - {*wanted.keys, compared})
    for key, read_rows in wanted.builds.items():
        if key not in loaded:
            tables.add_record(key, read_rows())
    tables.flush()
    if compared not in loaded:
        _compare_episodes(connection, compared)
        tables.add_record(compared, iter(()))
    for key, find_rows in wanted.decisions.items():
        if key not in loaded:
            tables.add_record(key, find_rows(connection))
    tables.flush()


def _compare_episodes(connection: DuckDBPyConnection, key: str) -> None:
    """What takes a look at all episodes, and no decision changes, is found once for all queries."""
    connection.execute(
        f"""
        UPDATE stored.episodes SET is_overruled = NOT is_overruled
        WHERE is_overruled <> (rowid IN (FROM stored.overruled));

        INSERT INTO stored.twins
        WITH hashes AS MATERIALIZED (
            SELECT episode_id, coalesce(trajectory_hash, content_hash) AS hash
            FROM stored.chosen_episodes
        )
        SELECT {sql_literal(key)}, episode_id FROM hashes
        WHERE hash IN (SELECT hash FROM hashes GROUP BY hash HAVING count(*) > 1)
        """
    )


class _Tables:
    """DuckDB reads shards itself. All other rows travel as batches of JSON text."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        self._encoder = msgspec.json.Encoder()
        self._batches: defaultdict[str, bytearray] = defaultdict(bytearray)
        self._shards: list[tuple[Shard, dict[str, str]]] = []

    def delete(self, keys: set[str]) -> None:
        if not keys:
            return
        tables = self._connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        listed = ", ".join(map(sql_literal, keys))  # a subquery takes longer to plan than to run
        for (table,) in tables:
            self._connection.execute(f"DELETE FROM stored.{table} WHERE record IN ({listed})")

    def add_record(self, key: str, rows: Rows) -> None:
        self._add("records", {"record": key})
        for row in rows:
            if isinstance(row, Shard):
                self._add_shard(row, key)
            else:
                table, values = row
                values["record"] = key
                self._add(table, values)

    def flush(self) -> None:
        for table in list(self._batches):
            self._insert(table)
        if self._shards:
            self._insert_shards()

    def _add(self, table: str, row: dict[str, object]) -> None:
        batch = self._batches[table]
        batch += b"," if batch else b"["
        self._encoder.encode_into(row, batch, -1)
        if len(batch) > _BATCH_BYTES:
            self._insert(table)

    def _add_shard(self, shard: Shard, key: str) -> None:
        self._shards.append((shard, {"record": key}))
        if len(self._shards) == _BATCH_SHARDS:
            self._insert_shards()

    def _insert(self, table: str) -> None:
        # Asking `duckdb_columns()` for the types would take longer than a small update.
        stored = self._connection.table(f"stored.{table}")
        columns = dict(zip(stored.columns, map(str, stored.types), strict=True))
        self._connection.execute(
            f"INSERT INTO stored.{table} BY NAME {from_json('?', columns)}",
            [self._batches.pop(table).decode() + "]"],
        )

    def _insert_shards(self) -> None:
        rows = rows_in_place(self._shards, listed_columns())
        self._connection.execute(f"INSERT INTO stored.episodes BY NAME {rows}")
        self._shards.clear()


def _hide_progress_bar(connection: duckdb.DuckDBPyConnection) -> None:
    """In a notebook without ipywidgets it is off, and DuckDB refuses even to set it so."""
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchone() != (False,):
        connection.execute("SET enable_progress_bar = false")
