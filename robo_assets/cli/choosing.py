"""What the commands that change exclusions.csv and edits.csv share."""

from typing import TYPE_CHECKING

import click

from robo_assets.cli.advice import with_home

if TYPE_CHECKING:
    from robo_assets.catalog.decisions import Decision

episodes_argument = click.argument(
    "episodes", nargs=-1, metavar="[EPISODE]...", callback=lambda _, __, named: named or None
)
query_option = click.option(
    "--query", metavar="SQL", help="The episodes in this query's column episode_id."
)
all_option = click.option(
    "--all", "several", is_flag=True, help="Let a folder or a shared file name many episodes."
)


def report_change(decision: "Decision", summary: str) -> None:
    from robo_assets.cli.rows import harmless

    for episode_id in decision.episode_ids:
        click.echo(harmless(episode_id))
    for sentence in decision.overwritten():
        click.echo(harmless(sentence), err=True)
    for warning in decision.warnings:
        click.echo(harmless(with_home(f"warning: {warning}")), err=True)
    click.echo(with_home(summary), err=True)
