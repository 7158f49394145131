"""`robo-assets rules`."""

import click

from robo_assets.cli.options import format_option
from robo_assets.cli.rows import print_rows
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.rules import Rule


@click.command()
@click.argument("name", required=False)
@format_option
def rules(name: str | None, format: str) -> None:
    """Explain each kind of finding.

    NAME is a rule, as in the brackets after a message, or a topic such as lerobot or quality.
    """
    from robo_assets.checks.registry import all_rules

    known = all_rules()
    chosen = [rule for rule in known if name in (None, rule.topic, rule.rule)]
    if name is not None and not chosen:
        names = {word for rule in known for word in (rule.topic, rule.rule)}
        raise UsageError(f"There is no rule or topic {name!r}. {did_you_mean(name, names)}")
    print_rows(Rule._fields, chosen, format)
