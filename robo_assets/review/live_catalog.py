"""The home's catalog for the server's threads, opened again whenever a record has changed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from robo_assets.catalog import open_catalog
from robo_assets.catalog.queries import ask
from robo_assets.catalog.record_keys import list_records
from robo_assets.core.digest import digest
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home

T = TypeVar("T")

QUERY_SECONDS = 20.0


class LiveCatalog:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._opening, self._summarising = threading.Lock(), threading.Lock()
        self._state = ""
        self._connection: DuckDBPyConnection | None = None
        self._summary: tuple[DuckDBPyConnection, object] | None = None

    def state(self) -> str:
        """Changes with every build, exclusion, edit and snapshot."""
        return digest(list_records(self.home).keys)

    @contextmanager
    def cursor(self, *, fresh: bool = True) -> Iterator[DuckDBPyConnection]:
        """Unless it must be `fresh`, the catalog is as the last request saw it."""
        with _cursor(self._current() if fresh else self._connection or self._current()) as cursor:
            yield cursor

    @contextmanager
    def summarised(
        self,
        summarise: Callable[[DuckDBPyConnection, T], None],
        marks: T,
    ) -> Iterator[DuckDBPyConnection]:
        """`summarise` makes tables in `memory`, once for each state of the catalog and `marks`.

        The cursor may run a user's condition, so its queries have a time limit.
        """
        connection = self._current()
        with self._summarising:
            if self._summary != (connection, marks):
                self._summary = None  # so that the earlier tables' memory is free by now
                with _cursor(connection) as cursor:
                    summarise(cursor, marks)
                self._summary = connection, marks
        with _cursor(connection) as cursor:
            (timer := threading.Timer(QUERY_SECONDS, cursor.interrupt)).start()
            try:
                yield cursor
            except duckdb.InterruptException:
                message = f"The query was stopped after {QUERY_SECONDS:g} s. Simplify it."
                raise UsageError(message) from None
            finally:
                timer.cancel()

    def _current(self) -> DuckDBPyConnection:
        with self._opening:
            if (state := self.state()) != self._state or self._connection is None:
                # Cursors that are still in use keep the earlier one alive.
                connection = open_catalog(self.home)
                # A condition arrives in an address, which anyone can write.
                connection.execute(
                    "SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false"
                )
                self._connection, self._state = connection, state
            return self._connection


def _cursor(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    return connection.cursor().execute("USE catalog; SET python_enable_replacements = false")


def records(catalog: DuckDBPyConnection, query: str, **parameters: object) -> list[dict[str, Any]]:
    columns, rows = ask(catalog, query, **parameters)
    return [dict(zip(columns, row, strict=True)) for row in rows]
