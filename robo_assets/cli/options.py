"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

from robo_assets.cli.advice import advise_for
from robo_assets.core.uris import require_path


class LocalPath(click.Path):
    """A path that is refused if it is a URI."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        require_path(str(value))
        return super().convert(value, param, ctx)


def _remembered(_: click.Context, __: click.Parameter, home: Path | None) -> Path | None:
    advise_for(home)
    return home


home_option = click.option(
    "--home",
    type=LocalPath(file_okay=False, path_type=Path),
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
