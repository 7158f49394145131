"""The DuckDB file itself: creating it, loading rows into it, and opening it to read."""

import json
import os
import tempfile
import tomllib
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import msgspec
from duckdb import DuckDBPyConnection

from robo_assets.catalog.record_keys import SCHEMA_FILES, RecordKeys
from robo_assets.core.names import sql_literal

_BATCH_BYTES = 1 << 20
_WRITING: dict[str, str | bool | int | float | list[str]] = {
    "storage_compatibility_version": "v1.0.0",
    "threads": 1,
}


class Unusable(OSError):
    """DuckDB cannot read or write the file."""


@contextmanager
def interruptible(connection: DuckDBPyConnection) -> Iterator[None]:
    """Lets Ctrl-C end a query. DuckDB reports it as a RuntimeError, and its threads go on."""
    try:
        yield
    except BaseException as raised:
        connection.interrupt()
        if isinstance(raised, RuntimeError) and str(raised) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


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


def update(path: Path, wanted: RecordKeys) -> None:
    """Makes the file, which need not exist, hold just the wanted records."""
    is_new = not path.exists()
    settings = _WRITING | {"temp_directory": f"{path}.spill"}
    try:
        with duckdb.connect(config=settings) as connection, interruptible(connection):
            connection.execute(f"ATTACH {sql_literal(str(path))} AS catalog; USE catalog; BEGIN")
            connection.execute("SET enable_progress_bar = false")
            if is_new:
                _create(connection)
            _load(connection, wanted)
            connection.execute("COMMIT; CHECKPOINT catalog")
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalError) as cause:
        raise Unusable(str(cause)) from None


def _create(connection: DuckDBPyConnection) -> None:
    here = Path(__file__).parent
    for name in SCHEMA_FILES:
        connection.execute((here / name).read_text(encoding="utf-8"))
    comments = tomllib.loads((here / "comments.toml").read_text(encoding="utf-8"))
    shared = comments.pop("columns")
    statements = []
    for view, view_comments in comments.items():
        statements.append(f"COMMENT ON VIEW {view} IS {sql_literal(view_comments['_'])}")
        for column in connection.view(view).columns:
            text = view_comments.get(column) or shared[column]
            statements.append(f'COMMENT ON COLUMN {view}."{column}" IS {sql_literal(text)}')
    connection.execute(";".join(statements))


def _load(connection: DuckDBPyConnection, wanted: RecordKeys) -> None:
    tables = _Tables(connection)
    loaded = {key for (key,) in connection.execute("FROM stored.records").fetchall()}
    tables.delete(loaded - wanted.keys())
    for key, read_rows in wanted.items():
        if key not in loaded:
            tables.add("records", {"record": key})
            for table, row in read_rows():
                row["record"] = key
                tables.add(table, row)
    tables.flush()


class _Tables:
    """Rows travel as batches of JSON text, the one bulk path that needs no pandas or pyarrow."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        self._encoder = msgspec.json.Encoder()
        self._batches: defaultdict[str, bytearray] = defaultdict(bytearray)

    def delete(self, keys: set[str]) -> None:
        if not keys:
            return
        tables = self._connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        listed = ", ".join(map(sql_literal, keys))  # a subquery takes longer to plan than to run
        for (table,) in tables:
            self._connection.execute(f"DELETE FROM stored.{table} WHERE record IN ({listed})")

    def add(self, table: str, row: dict[str, object]) -> None:
        batch = self._batches[table]
        batch += b"," if batch else b"["
        self._encoder.encode_into(row, batch, -1)
        if len(batch) > _BATCH_BYTES:
            self._insert(table)

    def flush(self) -> None:
        for table in list(self._batches):
            self._insert(table)

    def _insert(self, table: str) -> None:
        # Asking `duckdb_columns()` for the types would take longer than a small update.
        stored = self._connection.table(f"stored.{table}")
        shape = json.dumps([dict(zip(stored.columns, map(str, stored.types), strict=True))])
        self._connection.execute(
            f"""INSERT INTO stored.{table} BY NAME
            SELECT unnest(from_json(?, {sql_literal(shape)}), max_depth := 2)""",
            [self._batches.pop(table).decode() + "]"],
        )
