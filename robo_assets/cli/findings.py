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
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.findings import findings_of
    from robo_assets.checks.registry import all_rules
    from robo_assets.cli.rows import harmless, print_rows
    from robo_assets.core.errors import UsageError, did_you_mean
    from robo_assets.core.home import Home

    known = {rule.rule for rule in all_rules()}
    if unknown := sorted(set(rules) - known):
        raise UsageError(f"There is no rule {unknown[0]!r}. {did_you_mean(unknown[0], known)}")
    robo_home = Home.find_to_read(home)
    with open_catalog(robo_home) as catalog:
        answer = findings_of(catalog, robo_home, name, list(rules))
    if format != "table":
        print_rows(*answer, format)
        return
    for severity, rule, _, message in answer.rows:
        click.echo(harmless(with_home(f"{severity}: {message} [{rule}]")))
    if not answer.rows:
        click.echo("No findings.", err=True)
