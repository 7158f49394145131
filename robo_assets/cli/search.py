"""`robo-assets search`."""

from dataclasses import astuple, fields
from pathlib import Path

import click

from robo_assets.cli.advice import with_home
from robo_assets.cli.options import format_option, home_option


@click.command()
@click.argument("text", required=False)
@click.option("--like", metavar="EPISODE", help="Find episodes that look like this one.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    default=20,
    show_default=True,
    help="How many episodes to list.",
)
@format_option
@home_option
def search(text: str | None, like: str | None, limit: int, format: str, home: Path | None) -> None:
    """Find episodes by what their pictures show.

    TEXT is such as "a red mug on a table". Each row is an episode with its best frame, and the
    best comes first. The config needs a [search] table.
    """
    from robo_assets.api.searching import Hit, Search
    from robo_assets.cli.rows import print_rows
    from robo_assets.core.home import Home

    if text is not None and like is None:
        results = Search(Home.find(home)).by_text(text)
    elif like is not None and text is None:
        results = Search(Home.find(home)).like(like)
    else:
        raise click.UsageError("Give either TEXT or --like EPISODE.")
    print_rows([field.name for field in fields(Hit)], map(astuple, results.hits[:limit]), format)
    if results.caveat:
        click.echo(f"warning: {with_home(results.caveat)}", err=True)
    elif not results.hits:
        click.echo("No episode has colour pictures.", err=True)
