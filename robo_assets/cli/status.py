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
    partition_statuses = list(statuses(inventory))
    if inventory.config.general.definitions:
        from robo_assets.workspace.user_assets import UserAssets

        partition_statuses += UserAssets(inventory.config).statuses(partition_statuses)
    rows = []
    kinds: Counter[tuple[str, str]] = Counter()
    for partition_status in partition_statuses:
        kinds.update((finding.severity, finding.rule) for finding in partition_status.findings)
        rules = dict(Counter(finding.rule for finding in partition_status.findings))
        counts = len(partition_status.findings) if format == "table" else rules
        rows.append(
            (
                partition_status.partition.asset,
                partition_status.partition.key,
                partition_status.state,
                counts,
                partition_status.why,
            )
        )
    home_wide_findings = home_findings(inventory, partition_statuses, thorough=True)
    kinds.update((finding.severity, finding.rule) for finding in home_wide_findings)
    print_rows(("asset", "partition", "state", "findings", "why"), rows, format)
    if format == "table" and kinds:
        click.echo()
        order = sorted(kinds, key=lambda kind: (kind[0] == "info", kind))
        print_rows(
            ("severity", "rule", "findings"), [(*kind, kinds[kind]) for kind in order], format
        )
    shown = (f for f in home_wide_findings if f.severity != "info" or f.rule == "unrecognised")
    print_findings(shown, is_status=True)
