"""Options that several commands share."""

from pathlib import Path

import click

from robo_assets.cli.advice import advise_for


def _remembered(_: click.Context, __: click.Parameter, home: Path | None) -> Path | None:
    advise_for(home)
    return home


home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    callback=_remembered,
    help="The home folder.  [default: $ROBO_ASSETS_HOME, else ./data]",
)
format_option = click.option(
    "--format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print rows.",
)
