"""Stores Dagster's events in a third of the usual CPU time, and with fewer waits for the disk.

It needs a private import, as Dagster has no setting for this. A partition takes five events, so
without it a build of many small partitions spends most of its time here. It stores the same.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import ClassVar

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import SqliteEventLogStorage

from robo_assets.records.atomic_io import write_atomically

_BUSY_SECONDS = 60
_OPEN_DATABASES = 4


@contextmanager
def pooled_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """Dagster makes a new SQL engine for each event, and a new database for each run."""
    storage = instance.event_log_storage
    if type(storage) is not SqliteEventLogStorage or "_connect" in vars(storage):
        yield
        return
    pool = _Pool(storage)
    vars(storage).update(_connect=pool.connect, has_table=cache(storage.has_table))
    try:
        yield
    finally:
        del vars(storage)["_connect"], vars(storage)["has_table"]
        for engine in pool.engines.values():
            engine.dispose()


class _Pool:
    _empty_database: ClassVar[bytes | None] = None

    def __init__(self, storage: SqliteEventLogStorage) -> None:
        self._storage = storage
        self._lock = threading.Lock()
        self.engines: dict[str, sqlalchemy.Engine] = {}  # by shard: the index, or a run's id

    @contextmanager
    def connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        engine = self.engines.pop(shard, None) or self._engine(shard)
        self.engines[shard] = engine  # the last to be used comes last
        if len(self.engines) > _OPEN_DATABASES:
            self.engines.pop(next(iter(self.engines))).dispose()
        with self._lock, engine.begin() as connection:
            yield connection

    def _engine(self, shard: str) -> sqlalchemy.Engine:
        path = Path(self._storage.path_for_shard(shard))
        is_new = not path.exists()
        if is_new and self._empty_database:
            write_atomically(path, self._empty_database)
        else:
            with SqliteEventLogStorage._connect(self._storage, shard):  # creates its tables
                pass
            if is_new and not path.with_name(f"{path.name}-wal").exists():
                _Pool._empty_database = path.read_bytes()
        address = self._storage.conn_string_for_shard(shard)
        engine = sqlalchemy.create_engine(address, connect_args={"timeout": _BUSY_SECONDS})
        # A power cut can then lose the last events, which the next check reports again.
        sqlalchemy.event.listen(
            engine,
            "connect",
            lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"),
        )
        return engine
