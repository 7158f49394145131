"""`robo-assets findings`."""

from collections.abc import Sequence
from pathlib import Path

import click

from robo_assets.cli.advice import with_home
from robo_assets.cli.options import format_option, home_option


@click.command()
@click.argument("name", required=False)
@click.option("--rule", "rules", multiple=True, metavar="RULE", help="Only this kind. Repeatable.")
@format_option
@home_option
def findings(name: str | None, rules: Sequence[str], format: str, home: Path | None) -> None:
    """List what is wrong or odd, the worst first.

    NAME is a dataset, a set, an episode's id, or a raw file or folder. Without it, all are listed.
    """
    from robo_assets.api.asking import findings_in
    from robo_assets.cli.rows import harmless, print_rows

    answer = findings_in(home, name, rules)
    if format != "table":
        print_rows(*answer, format)
        return
    for severity, rule, _, message in answer.rows:
        click.echo(harmless(with_home(f"{severity}: {message} [{rule}]")))
    if not answer.rows:
        click.echo("No findings.", err=True)
