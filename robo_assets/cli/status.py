"""`robo-assets status`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.advice import with_home
from robo_assets.cli.options import format_option, home_option
from robo_assets.cli.rows import print_rows
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.names import counted

if TYPE_CHECKING:
    from robo_assets.build.planning.status import PartitionStatus

_COLUMNS = ("asset", "partition", "state", "findings", "why")
_MOST_PARTITIONS = 10


@click.command()
@click.option("--all", "every", is_flag=True, help="List every partition, as CSV and JSON do.")
@format_option
@home_option
def status(every: bool, format: str, home: Path | None) -> None:
    """Sum the home up, and list the partitions that are not fresh.

    A partition is fresh, stale, held (stale, but sensors leave it to you), orphaned (its inputs
    are gone), failed or missing.
    """
    from robo_assets.build.planning.home_findings import home_findings
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.build.planning.status import statuses
    from robo_assets.cli.summary import print_findings

    inventory = Inventory.of(Home.find(home))
    partitions = list(statuses(inventory))
    if inventory.config.general.definitions:
        from robo_assets.workspace.user_assets import UserAssets

        partitions += UserAssets(inventory.config).statuses(partitions)
    home_wide = home_findings(inventory, partitions, thorough=True)
    if format == "table":
        _print_episodes(inventory.home)
        _print_assets(partitions)
        _print_partitions(partitions, every)
        findings = [*home_wide, *(finding for one in partitions for finding in one.findings)]
        _print_kinds(Counter((finding.severity, finding.rule) for finding in findings))
    else:
        rows = (_row(one, dict(Counter(f.rule for f in one.findings))) for one in partitions)
        print_rows(_COLUMNS, rows, format)
    shown = (f for f in home_wide if f.severity != "info" or f.rule == "unrecognised")
    print_findings(shown, is_status=True)


def _row(status: "PartitionStatus", findings: object) -> tuple[object, ...]:
    return (
        status.partition.asset,
        status.partition.key,
        status.state,
        findings,
        with_home(status.why),
    )


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _print_episodes(home: Home) -> None:
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.queries import ask

    query = "SELECT status, count(*) FROM episodes GROUP BY ALL ORDER BY ALL"
    try:
        with open_catalog(home) as catalog:
            counts = Counter(dict(ask(catalog, query).rows))
    except RoboAssetsError:  # the findings below give the cause
        click.echo("The episodes cannot be counted without the catalog.")
        return
    total = counted(counts.total(), "episode")
    click.echo(f"{total}: {_tally(counts)}." if counts else "No episode has been checked yet.")


def _print_assets(partitions: Sequence["PartitionStatus"]) -> None:
    states: dict[str, Counter[str]] = defaultdict(Counter)
    for one in partitions:
        states[one.partition.asset][one.state] += 1
    _print_table(("asset", "partitions"), [(asset, _tally(states[asset])) for asset in states])


def _print_partitions(partitions: Sequence["PartitionStatus"], every: bool) -> None:
    wanting = sorted(
        (one for one in partitions if one.state != "fresh"),
        key=lambda one: (one.state != "failed", one.state in ("stale", "missing")),
    )
    shown = partitions if every else wanting[:_MOST_PARTITIONS]
    _print_table(_COLUMNS, [_row(one, len(one.findings)) for one in shown])
    if len(shown) < len(wanting):
        click.echo(f"and {len(wanting) - len(shown):,} more that are not fresh; --all lists them")


def _print_kinds(kinds: Counter[tuple[str, str]]) -> None:
    order = sorted(kinds, key=lambda kind: (kind[0] == "info", kind))
    _print_table(("severity", "rule", "findings"), [(*kind, kinds[kind]) for kind in order])
    if kinds:
        click.echo(with_home("`robo-assets findings` lists them."))


def _print_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        click.echo()
        print_rows(columns, rows, "table")
