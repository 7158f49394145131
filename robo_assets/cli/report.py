"""`robo-assets report`."""

from pathlib import Path

import click

from robo_assets.cli.options import LocalPath, home_option
from robo_assets.core.home import Home


@click.command()
@home_option
@click.option(
    "--output",
    "-o",
    type=LocalPath(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="It replaces only an earlier report.  [default: report.html in the home]",
)
def report(home: Path | None, output: Path | None) -> None:
    """Write one self-contained HTML page about the datasets."""
    from robo_assets.review.reporting import write_report

    robo_home = Home.find(home)
    output = output or robo_home.catalog_file.with_name("report.html")
    write_report(robo_home, output)
    click.echo(output)
