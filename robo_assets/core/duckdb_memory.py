"""DuckDB in memory, which reads and writes the episode table. It is loaded when first needed."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

IN_USERS_PROGRAM = ContextVar("in_users_program", default=False)  # which Ctrl-C must not kill


@contextmanager
def ending_at_ctrl_c() -> Iterator[None]:
    """DuckDB can miss Ctrl-C within one long step. A command that is only reading just ends."""
    if IN_USERS_PROGRAM.get() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def interruptible(connection: "DuckDBPyConnection") -> Iterator[None]:
    """Lets Ctrl-C end a query. DuckDB reports it as a RuntimeError, and its threads go on."""
    try:
        yield
    except BaseException as raised:
        connection.interrupt()
        if isinstance(raised, RuntimeError) and str(raised) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


@contextmanager
def cursor() -> "Iterator[DuckDBPyConnection]":
    """A connection for one thread. A file that it cannot read or write raises OSError."""
    import duckdb

    try:
        with _database(os.getpid()).cursor() as connection, interruptible(connection):
            yield connection
    except duckdb.IOException as cause:
        raise OSError(str(cause)) from None


@cache
def _database(process_id: int) -> "DuckDBPyConnection":
    """Opening one takes longer than most queries. A forked process needs its own."""
    import duckdb

    connection = duckdb.connect(config={"threads": 1, "temp_directory": ""})
    connection.execute("SET enable_external_file_cache = false")
    return connection
