"""What a build says when it ends, and what it says in place of running."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from robo_assets.build.planning.dry_run import PlannedBuild, dry_run
from robo_assets.build.planning.home_findings import home_findings
from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.assets import RECIPES
from robo_assets.cli.advice import with_home
from robo_assets.cli.rows import harmless, print_rows
from robo_assets.cli.unasked import unasked_lines
from robo_assets.config.loading import Config
from robo_assets.core.findings import Finding, in_variant
from robo_assets.core.home import Home
from robo_assets.core.names import counted, human_bytes
from robo_assets.records import manifests
from robo_assets.records.disk_space import Inode, files_below, freed_bytes, inodes
from robo_assets.records.integrity import owned_files
from robo_assets.records.publish import named_folder
from robo_assets.table.reading import used_elsewhere

if TYPE_CHECKING:
    from robo_assets.workspace.user_assets import UserAssets

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}
_SHOWN_SINGLY = 3  # of one rule; more make one line
# Other notes describe the data, and wait in the catalog. These describe what the build did.
_NOTES_TO_PRINT = {"renumbered", "episode_removed", "output_changed", "output_moved"}
_NOTES_TO_PRINT |= {
    "episodes_changed",
    "steps_joined",
    "launchpad_dropped",
    "exclusion_followed",
    "edit_followed",
    "copy_of_excluded",
    "hub_commit",
    "columns_mapped",
    "column_types_mixed",
    "slow_to_read",
}
_NOT_IN_CATALOG = {"unrecognised", "raw_unreachable", "exclusion_bypassed"}
_ONLY_PRINTED = {"asset_failed", "upstream_unbuilt"}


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
            many &= rule not in _ONLY_PRINTED
            where = "`robo-assets status`" if rule in _NOT_IN_CATALOG else "`robo-assets findings`"
            more = f", and {len(same) - 1:,} more like it" + f" in {where}" * are_recorded
            for finding in same[:1] if many else same:
                text = harmless(finding.message, keep="\n" if rule == "internal_error" else "")
                click.echo(with_home(f"{label} {text} [{rule}{more * many}]"), err=True)


def print_summary(
    config: Config,
    statuses: Sequence[PartitionStatus],
    policy: Policy,
    seconds: float,
    is_unasked: Callable[[Partition], bool] = lambda partition: False,
) -> int:
    """Gives the exit status, to which a partition that nobody asked for adds nothing."""
    shown = [status for status in statuses if not is_unasked(status.partition)]
    reported = [status for status in shown if status.attempted or policy.strict]
    findings = [
        finding
        for status in reported
        for finding in in_variant(status.partition.variant, status.findings)
    ]
    findings += home_findings(Inventory(config), statuses, thorough=bool(reported))
    too_lax = policy.strict and any(finding.severity != "info" for finding in findings)
    print_findings(
        _naming_the_home(config.home, finding)
        for finding in findings
        if finding.severity != "info" or (reported and finding.rule in _NOTES_TO_PRINT)
    )
    if not statuses and config.home.embedded:  # it has no raw/, and reads none
        click.echo("Nothing to build: this folder of `convert` or `export` has no such output.")
        return int(too_lax)
    if not statuses:
        click.echo(
            f"Nothing to build: there are no recordings yet. Put them in {config.home.root}/raw."
        )
        return int(too_lax)
    assets = dict.fromkeys([*RECIPES, *(status.partition.asset for status in shown)])
    rows = [
        _row(asset, asset_statuses)
        for asset in assets
        if (asset_statuses := _of_asset(shown, asset))
    ]
    print_rows(("asset", "partitions", "files", "size", "folder"), rows, "table")
    headlines = (
        status.manifest.summary.get("headline")
        for status in shown
        if status.manifest and status.state == "fresh"
    )
    for headline in filter(None, dict.fromkeys(headlines)):
        click.echo(harmless(headline, keep="\n"))
    for status in shown:
        if status.caveat:
            click.echo(harmless(f"{status.partition}: {status.caveat}."), err=True)
        if status.outcome in ("orphaned", "blocked"):
            advice = " Its output is kept until --prune." if status.outcome == "orphaned" else ""
            line = f"{status.partition} is {status.outcome}: {status.reasons[0]}.{advice}"
            click.echo(harmless(with_home(line)), err=True)
    for status in statuses:
        if is_unasked(status.partition):
            for line in unasked_lines(status):
                click.echo(harmless(with_home(line)), err=True)
    click.echo(with_home(_closing_line(statuses, shown, seconds)))
    failed = any(status.outcome in ("failed", "blocked") for status in shown)
    return int(failed or too_lax)


def print_refusal(config: Config, statuses: Sequence[PartitionStatus]) -> None:
    """For a command that keeps no records, so that nothing can be looked up afterwards."""
    findings = [finding for status in statuses for finding in status.findings]
    findings += home_findings(Inventory(config), statuses, thorough=True)
    print_findings((one for one in findings if one.severity != "info"), are_recorded=False)
    click.echo("Nothing was exported.", err=True)


def _naming_the_home(home: Home, finding: Finding) -> Finding:
    """Paths are relative to the home, which for `convert` is the output folder itself."""
    return replace(finding, path=str(home.root)) if finding.path == "." else finding


def _of_asset(statuses: Sequence[PartitionStatus], asset: str) -> list[PartitionStatus]:
    return [status for status in statuses if status.partition.asset == asset]


def _row(asset: str, statuses: Sequence[PartitionStatus]) -> tuple[object, ...]:
    outcomes = Counter(status.outcome for status in statuses)
    built = [status.manifest for status in statuses if status.manifest]
    files = [output.file for manifest in built for output in manifest.files]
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
    parts += _left_out(statuses)
    severities: Counter[str] = Counter(
        finding.severity
        for status in shown
        for finding in status.findings
        if finding.rule not in _ONLY_PRINTED
    )
    if severities:
        nouns = {"error": "error", "warning": "warning", "info": "note"}
        counts = [
            counted(severities[name], noun) for name, noun in nouns.items() if severities[name]
        ]
        parts.append(f"Findings: {', '.join(counts)}; see `robo-assets findings`.")
    return " ".join(parts)


def _left_out(statuses: Sequence[PartitionStatus]) -> Iterator[str]:
    """As the catalog counts: an episode that any variant uses is not quarantined."""
    built = [(status.partition.variant, status.manifest) for status in statuses if status.manifest]
    broken = {
        (variant, name)
        for variant, manifest in built
        for name, status in manifest.left_out.items()
        if status == "quarantined"
    }
    usable = used_elsewhere([manifest for _, manifest in built])
    excluded = {name for _, manifest in built for name in manifest.fingerprint.excluded}
    if quarantined := {name for _, name in broken} - usable - excluded:
        yield f"{counted(len(quarantined), 'episode')} quarantined."
    for variant, count in sorted(Counter(v for v, name in broken if name in usable).items()):
        where = f"the variant {variant}" if variant else "the default settings"
        yield f"{counted(count, 'episode')} left out only by {where}."
    if excluded:
        yield f"{counted(len(excluded), 'episode')} excluded."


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
