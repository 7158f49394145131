"""`robo-assets sql`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.options import format_option, home_option

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@click.command()
@click.argument("query")
@format_option
@home_option
def sql(query: str, format: str, home: Path | None) -> None:
    """Query the catalog.

    QUERY is DuckDB SQL, or - to read it from standard input. Start with 'SHOW TABLES'.
    """
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.queries import users_query
    from robo_assets.cli.rows import print_rows

    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if query == "-" else query
    except UnicodeDecodeError:
        raise click.UsageError("Standard input is not UTF-8. Save the query as UTF-8.") from None
    with open_catalog(home) as catalog, users_query(catalog, text) as result:
        columns = [column[0] for column in result.description]
        print_rows(columns, _rows(result, nested=format == "json"), format)


def _rows(result: "DuckDBPyConnection", *, nested: bool) -> Iterator[list[object]]:
    """DuckDB returns a JSON column as text."""
    parsed = [nested and str(column[1]) == "JSON" for column in result.description]
    while batch := result.fetchmany(2048):
        for row in batch:
            yield [
                json.loads(value) if parse and value is not None else value
                for value, parse in zip(row, parsed, strict=True)
            ]
