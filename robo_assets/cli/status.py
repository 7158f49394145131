"""`robo-assets status`."""

from collections import Counter
from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option


@click.command()
@home_option
@format_option
def status(home: Path | None, format: str) -> None:
    """Show each partition's state, and the findings by kind.

    A partition is fresh, stale, held (stale, but sensors leave it to you), orphaned (its inputs
    are gone), failed or missing.
    """
    from robo_assets.cli.rows import print_rows
    from robo_assets.cli.summary import print_findings
    from robo_assets.core.home import Home
    from robo_assets.planning.home_findings import home_findings
    from robo_assets.planning.inventory import Inventory
    from robo_assets.planning.status import statuses

    inventory = Inventory.of(Home.find(home))
    found = list(statuses(inventory))
    if inventory.config.general.definitions:
        from robo_assets.workspace.user_assets import UserAssets

        found += UserAssets(inventory.config).statuses(found)
    rows = []
    kinds: Counter[tuple[str, str]] = Counter()
    for one in found:
        kinds.update((finding.severity, finding.rule) for finding in one.findings)
        rules = dict(Counter(finding.rule for finding in one.findings))
        counts = len(one.findings) if format == "table" else rules
        rows.append((one.partition.asset, one.partition.key, one.state, counts, one.why))
    of_the_home = home_findings(inventory, found, thorough=True)
    kinds.update((finding.severity, finding.rule) for finding in of_the_home)
    print_rows(("asset", "partition", "state", "findings", "why"), rows, format)
    if format == "table" and kinds:
        click.echo()
        order = sorted(kinds, key=lambda kind: (kind[0] == "info", kind))
        print_rows(
            ("severity", "rule", "findings"), [(*kind, kinds[kind]) for kind in order], format
        )
    print_findings(finding for finding in of_the_home if finding.severity != "info")
