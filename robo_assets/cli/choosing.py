"""What the commands that change exclusions.csv and edits.csv share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from robo_assets.cli.advice import with_home

if TYPE_CHECKING:
    from robo_assets.catalog.decisions import Decision
    from robo_assets.core.home import Home

episodes_argument = click.argument("episodes", nargs=-1, metavar="[EPISODE]...")
query_option = click.option(
    "--query", metavar="SQL", help="The episodes in this query's column episode_id."
)
all_option = click.option(
    "--all", "several", is_flag=True, help="Let a folder or a shared file name many episodes."
)


def require_some(episodes: Sequence[str], query: str | None) -> None:
    if not episodes and query is None:
        raise click.UsageError("Name an EPISODE, or give --query.")


def report_change(home: "Home", decision: "Decision", summary: str) -> None:
    from robo_assets.catalog import open_catalog
    from robo_assets.cli.rows import harmless

    for episode_id in decision.episode_ids:
        click.echo(harmless(episode_id))
    for sentence in decision.overwritten():
        click.echo(harmless(sentence), err=True)
    for warning in decision.warnings:
        click.echo(harmless(with_home(f"warning: {warning}")), err=True)
    click.echo(with_home(summary), err=True)
    open_catalog(home).close()  # so that a plain DuckDB shell sees the change too
