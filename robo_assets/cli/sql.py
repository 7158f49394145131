"""`robo-assets sql`."""

import sys
from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option


@click.command()
@click.argument("query")
@format_option
@home_option
def sql(query: str, format: str, home: Path | None) -> None:
    """Query the catalog.

    QUERY is DuckDB SQL, or - to read it from standard input. Start with 'SHOW TABLES'.
    """
    from robo_assets.api.asking import query_rows
    from robo_assets.cli.rows import print_rows

    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if query == "-" else query
    except UnicodeDecodeError:
        raise click.UsageError("Standard input is not UTF-8. Save the query as UTF-8.") from None
    with query_rows(home, text, nested=format == "json") as (columns, rows):
        print_rows(columns, rows, format)
