"""`robo-assets exclude` and `include`."""

from collections.abc import Sequence
from pathlib import Path

import click

from robo_assets.cli.choosing import (
    all_option,
    episodes_argument,
    query_option,
    report_change,
    require_some,
)
from robo_assets.cli.options import home_option


@click.command()
@episodes_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why; kept in exclusions.csv.")
@query_option
@all_option
@home_option
def exclude(
    episodes: Sequence[str], reason: str, query: str | None, several: bool, home: Path | None
) -> None:
    """Take episodes out of every dataset.

    EPISODE is an episode id, a raw path, or FILE#PART for one demo or episode inside a shared
    file. Raw data is left alone; the datasets change at the next build.
    """
    from robo_assets.api import deciding
    from robo_assets.core.home import Home

    require_some(episodes, query)
    if not reason.strip():
        raise click.UsageError("--reason is blank. Say why, for whoever reads it next year.")
    robo_home = Home.find(home)
    decision, summary = deciding.exclude(robo_home, episodes, query, reason, several=several)
    report_change(robo_home, decision, summary)


@click.command()
@episodes_argument
@query_option
@all_option
@home_option
def include(episodes: Sequence[str], query: str | None, several: bool, home: Path | None) -> None:
    """Put excluded episodes back."""
    from robo_assets.api import deciding
    from robo_assets.core.home import Home

    require_some(episodes, query)
    robo_home = Home.find(home)
    decision, summary = deciding.include(robo_home, episodes, query, several=several)
    report_change(robo_home, decision, summary)
