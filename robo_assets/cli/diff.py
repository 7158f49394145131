"""`robo-assets diff`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.options import format_option, home_option
from robo_assets.cli.rows import harmless, print_rows
from robo_assets.core.errors import RoboAssetsError, UsageError

if TYPE_CHECKING:
    from robo_assets.catalog.differences import Diff


@click.command()
@click.argument("old", metavar="A")
@click.argument("new", metavar="B")
@format_option
@home_option
def diff(old: str, new: str, format: str, home: Path | None) -> None:
    """Say what differs between two exports, or two snapshots.

    A and B are folders, or the names of a home's snapshots. The exit status is 0 if they hold the
    same data, 1 if they differ, and 2 if they could not be compared.
    """
    from robo_assets.api.comparing import compare

    try:
        found = compare(old, new, home)
    except (RoboAssetsError, OSError) as cause:  # 1 would say that they differ
        raise UsageError(str(cause)) from None
    print_diff(found, old, new, format)
    sys.exit(2 if any(row.kind == "unreadable" for row in found) else int(bool(found)))


def print_diff(found: "Diff", old: str, new: str, format: str) -> None:
    from robo_assets.catalog.differences import Difference

    if found:
        lines = [f"From {old} to {new}:", *(f"  {one}" for one in found.sentences()), ""]
        click.echo("\n".join(map(harmless, lines)), err=format != "table")
    if format != "table" or any(row.asset or row.kind == "pin" for row in found):
        print_rows(Difference._fields, found, format)
    elif found:  # exports have no assets
        rows = ((row.kind, row.change, row.name, row.old, row.new) for row in found)
        print_rows(("kind", "change", "name", "old", "new"), rows, format)
    if not found:
        click.echo("They hold the same data.", err=True)
