"""`robo-assets exclude` and `include`."""

from collections.abc import Sequence
from pathlib import Path

import click

from robo_assets.cli.choosing import (
    all_option,
    episodes_argument,
    query_option,
    report_change,
)
from robo_assets.cli.options import home_option


@click.command()
@episodes_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why; kept in exclusions.csv.")
@query_option
@all_option
@home_option
def exclude(
    episodes: Sequence[str] | None, reason: str, query: str | None, several: bool, home: Path | None
) -> None:
    """Take episodes out of every dataset.

    EPISODE is an episode id, a raw path, or FILE#PART for one demo or episode inside a shared
    file. Raw data is left alone; the datasets change at the next build.
    """
    from robo_assets.api import deciding
    from robo_assets.core.home import Home

    decision, summary = deciding.exclude(Home.find(home), episodes, query, reason, several=several)
    report_change(decision, summary)


@click.command()
@episodes_argument
@query_option
@all_option
@home_option
def include(
    episodes: Sequence[str] | None, query: str | None, several: bool, home: Path | None
) -> None:
    """Put excluded episodes back."""
    from robo_assets.api import deciding
    from robo_assets.core.home import Home

    decision, summary = deciding.include(Home.find(home), episodes, query, several=several)
    report_change(decision, summary)
