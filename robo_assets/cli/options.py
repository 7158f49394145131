"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from robo_assets.cli.advice import advise_for
from robo_assets.core.named_paths import named_path, require_path
from robo_assets.core.uris import as_uri, is_remote
from robo_assets.storage import exists


class LocalPath(click.Path):
    """A path that is refused if it is a URI."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        require_path(str(value))
        return super().convert(value, param, ctx)


class PathOrUri(click.Path):
    """Of recordings. A URI becomes its virtual path."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not is_remote(path := named_path(str(value))):
            return super().convert(value, param, ctx)
        if self.exists and not exists(path):
            self.fail(f"{as_uri(path)!r} does not exist.", param, ctx)
        return Path(path)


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


def _existing(_: click.Context, __: click.Parameter, paths: Sequence[Path]) -> Sequence[Path]:
    from robo_assets.api.arguments import missing_paths

    if problem := missing_paths(paths):
        raise click.BadParameter(problem)
    return paths


def recordings_argument(metavar: str) -> Callable[[Any], Any]:
    """One or more paths. A missing one is refused, with the name that may have been meant."""
    kind = PathOrUri(path_type=Path)
    return click.argument(
        "paths", nargs=-1, required=True, metavar=metavar, type=kind, callback=_existing
    )
