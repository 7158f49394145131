"""What a build says when it ends, and what it says in place of running."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from robo_assets.api.report import ONLY_PRINTED, Report, left_out
from robo_assets.build.planning.dry_run import PlannedBuild, dry_run
from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.assets import RECIPES
from robo_assets.cli.advice import with_home
from robo_assets.cli.rows import harmless, print_rows
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.names import counted, human_bytes
from robo_assets.records import manifests
from robo_assets.records.disk_space import Inode, files_below, freed_bytes, inodes
from robo_assets.records.integrity import owned_files
from robo_assets.records.publish import named_folder
from robo_assets.records.summaries import outline

if TYPE_CHECKING:
    from robo_assets.workspace.user_assets import UserAssets

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}
_SHOWN_SINGLY = 3  # of one rule; more make one line
_NOT_IN_CATALOG = {"unrecognised", "raw_unreachable", "exclusion_bypassed"}


def print_findings(
    findings: Iterable[Finding], *, is_status: bool = False, are_recorded: bool = True
) -> None:
    """`status` lists in full those that can be looked up nowhere else."""
    by_kind: dict[tuple[str, str], list[Finding]] = {}
    # Two assets that read one file find the same, though only one may name the camera.
    for finding in dict.fromkeys(replace(finding, camera=None) for finding in findings):
        by_kind.setdefault((finding.severity, finding.rule), []).append(finding)
    for severity, colour in reversed(_COLOURS.items()):
        label = click.style(f"{severity}:", fg=colour, bold=True)
        for (_, rule), same in ((k, v) for k, v in by_kind.items() if k[0] == severity):
            many = len(same) > _SHOWN_SINGLY and not (is_status and rule in _NOT_IN_CATALOG)
            many &= rule not in ONLY_PRINTED
            where = "`robo-assets status`" if rule in _NOT_IN_CATALOG else "`robo-assets findings`"
            more = f", and {len(same) - 1:,} more like it" + f" in {where}" * are_recorded
            for finding in same[:1] if many else same:
                text = harmless(finding.message, keep="\n" if rule == "internal_error" else "")
                click.echo(with_home(f"{label} {text} [{rule}{more * many}]"), err=True)


def print_summary(report: Report) -> int:
    """Gives the exit status."""
    print_findings(report.told)
    if not report.statuses:
        click.echo(report.nothing_to_build)
        return int(report.has_failed)
    shown = report.shown
    assets = dict.fromkeys([*RECIPES, *(status.partition.asset for status in shown)])
    rows = [
        _row(asset, asset_statuses)
        for asset in assets
        if (asset_statuses := _of_asset(shown, asset))
    ]
    print_rows(("asset", "partitions", "files", "size", "folder"), rows, "table")
    for headline in report.headlines:
        click.echo(harmless(headline, keep="\n"))
    for line in report.remarks:
        click.echo(harmless(with_home(line)), err=True)
    click.echo(with_home(_closing_line(report.statuses, shown, report.seconds)))
    return int(report.has_failed)


def print_refusal(report: Report) -> None:
    """For a command that keeps no records, so that nothing can be looked up afterwards."""
    print_findings(report.told, are_recorded=False)
    click.echo("Nothing was exported.", err=True)


def _of_asset(statuses: Sequence[PartitionStatus], asset: str) -> list[PartitionStatus]:
    return [status for status in statuses if status.partition.asset == asset]


def _row(asset: str, statuses: Sequence[PartitionStatus]) -> tuple[object, ...]:
    outcomes = Counter(status.outcome for status in statuses)
    built = [status.manifest for status in statuses if status.manifest]
    files = [file for manifest in built for file in outline(manifest).outputs]
    folders = sorted({named_folder(manifest) for manifest in built})
    return (
        asset,
        ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items())),
        len(files),
        human_bytes(sum(file.bytes for file in files)),
        ", ".join(folders),
    )


def _closing_line(
    statuses: Sequence[PartitionStatus], shown: Sequence[PartitionStatus], seconds: float
) -> str:
    """It counts all of the work, but only the findings of the partitions that are `shown`."""
    attempted = any(status.attempted for status in statuses)
    units = counted(sum(status.units_run for status in statuses), "unit")
    parts = [f"Ran {units} in {seconds:.1f} s." if attempted else "Nothing to build."]
    parts += left_out(statuses)
    severities: Counter[str] = Counter(
        finding.severity
        for status in shown
        for finding in status.findings
        if finding.rule not in ONLY_PRINTED
    )
    if severities:
        nouns = {"error": "error", "warning": "warning", "info": "note"}
        counts = [
            counted(severities[name], noun) for name, noun in nouns.items() if severities[name]
        ]
        parts.append(f"Findings: {', '.join(counts)}; see `robo-assets findings`.")
    return " ".join(parts)


def print_dry_run(
    inventory: Inventory,
    selection: PartitionSelection,
    policy: Policy,
    user_assets: "UserAssets | None",
) -> None:
    planned = list(dry_run(inventory, selection, policy))
    if user_assets:
        upstream = [PartitionStatus(build.partition, "stale") for build in planned]
        planned += [
            PlannedBuild(status.partition, status.why or "forced")
            for status in user_assets.statuses(upstream)
            if status.state != "fresh" or (policy.force and user_assets.names(status.partition))
        ]
    rows: list[tuple[object, ...]] = []
    written = removed = 0
    for build in planned:
        cost: tuple[object, ...] = (None, None, None)
        if size := build.estimate:
            cost = size.units, human_bytes(size.write_bytes), human_bytes(size.remove_bytes)
            written, removed = written + size.write_bytes, removed + size.remove_bytes
        rows.append((build.partition.asset, build.partition.key, *cost, build.why))
    if not rows:
        click.echo("Nothing to build.")
        return
    print_rows(("asset", "partition", "units", "writes", "removes", "why"), rows, "table")
    unknown = " Sizes are blank where they depend on an earlier step." * any(
        row[2] is None for row in rows
    )
    click.echo(
        f"Would write about {human_bytes(written)} and remove {human_bytes(removed)}.{unknown}"
    )
    leaving = inodes(path for build in planned if build.estimate for path in build.estimate.leaving)
    if leaving:
        click.echo(f"The removal would free {_freed(leaving)}.")


@contextmanager
def telling_freed_space(home: Home) -> Iterator[None]:
    """Compares the files of the present builds before the block and after it."""

    def owned() -> list[Path]:
        files = (file for built in manifests.all_current(home) for file in owned_files(built))
        return [home.absolute(file.path) for file in files]

    before = inodes(paths := owned())
    yield
    remaining = inodes([*paths, *owned(), *files_below(home.records / "set-aside")])
    after = {file._replace(links=0) for file in remaining}
    removed = Counter({f: names for f, names in before.items() if f._replace(links=0) not in after})
    click.echo(f"Removing old files freed {_freed(removed)}.")


def _freed(removed: Counter[Inode]) -> str:
    freed, total = freed_bytes(removed), sum(file.bytes for file in removed)
    kept = f"; snapshots or other hard links keep {human_bytes(total - freed)}"
    return human_bytes(freed) + kept * (total > freed)
