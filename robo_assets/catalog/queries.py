"""Running SQL from Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb
import msgspec
from duckdb import DuckDBPyConnection

from robo_assets.core.duckdb_memory import ending_at_ctrl_c, interruptible
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.names import printable
from robo_assets.core.old_names import RENAMED, asks_for_old_asset


class Answer(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]


def ask(catalog: DuckDBPyConnection, query: str, **parameters: object) -> Answer:
    """A list travels as JSON text: use it through `listed`."""
    values = {
        name: msgspec.json.encode(value).decode() if isinstance(value, list) else value
        for name, value in parameters.items()
    }
    with interruptible(catalog):
        result = catalog.execute(query, values)
        return Answer([column[0] for column in result.description], result.fetchall())


def column(catalog: DuckDBPyConnection, query: str, **parameters: object) -> list[Any]:
    return [value for (value,) in ask(catalog, query, **parameters).rows]


def listed(parameter: str) -> str:
    """A subquery of the strings in a list parameter."""
    return f"""(SELECT unnest(from_json(${parameter}, '["VARCHAR"]')))"""


@contextmanager
def users_query(catalog: DuckDBPyConnection, query: str) -> Iterator[DuckDBPyConnection]:
    """Runs a user's SQL. Errors become messages, also in a fetch."""
    if asks_for_old_asset(query):
        raise UsageError(RENAMED)
    try:
        with ending_at_ctrl_c(), interruptible(catalog):
            if not catalog.extract_statements(printable(query)):
                raise UsageError("The query is empty. Try: robo-assets sql 'SHOW TABLES'")
            yield catalog.execute(printable(query))
    except duckdb.ProgrammingError as cause:
        raise UsageError(str(cause)) from None
    except (duckdb.Error, OverflowError) as cause:  # some values do not fit Python's types
        raise RoboAssetsError(str(cause)) from None
