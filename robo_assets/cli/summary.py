"""What a build says when it ends, and what it says in place of running."""

from collections import Counter
from collections.abc import Iterable, Sequence

import click

from robo_assets.building.builder import Report
from robo_assets.building.loose_ends import loose_ends
from robo_assets.building.overview import overview
from robo_assets.building.policy import Policy
from robo_assets.building.reuse import estimate
from robo_assets.building.staleness import told
from robo_assets.building.survey import RECIPES, Survey
from robo_assets.building.wanted import Wanted
from robo_assets.cli.rows import harmless, print_rows
from robo_assets.core.errors import FindingError
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.names import counted, human_bytes
from robo_assets.store.publish import named_folder

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}
_SHOWN_SINGLY = 3  # of one rule; more make one line
# Other notes describe the data, and wait in the catalog. These describe what the build did.
_NOTES_TO_TELL = {"renumbered", "episode_removed", "output_changed", "output_moved"}


def print_findings(findings: Iterable[Finding]) -> None:
    by_kind: dict[tuple[str, str], list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        by_kind.setdefault((finding.severity, finding.rule), []).append(finding)
    for severity, colour in reversed(_COLOURS.items()):
        label = click.style(f"{severity}:", fg=colour, bold=True)
        for (_, rule), same in ((k, v) for k, v in by_kind.items() if k[0] == severity):
            many = len(same) > _SHOWN_SINGLY
            more = f", and {len(same) - 1:,} more like it in the catalog's findings" if many else ""
            for finding in same[:1] if many else same:
                text = harmless(finding.message, keep="\n" if rule == "internal_error" else "")
                click.echo(f"{label} {text} [{rule}{more}]", err=True)


def print_summary(home: Home, reports: Sequence[Report], policy: Policy, seconds: float) -> int:
    """Gives the exit status."""
    news = [one for one in reports if one.attempted or policy.strict]
    findings = [finding for report in news for finding in report.findings]
    findings += loose_ends(Survey.of(home), reports, thorough=bool(news))
    too_lax = policy.strict and any(finding.severity != "info" for finding in findings)
    print_findings(one for one in findings if one.severity != "info" or one.rule in _NOTES_TO_TELL)
    if not reports:
        click.echo(f"Nothing to build: there are no recordings yet. Put them in {home.root}/raw.")
        return int(too_lax)
    rows = [_row(asset, own) for asset in RECIPES if (own := _of_asset(reports, asset))]
    print_rows(("asset", "partitions", "files", "size", "folder"), rows, "table")
    headlines = (one.manifest.summary.get("headline") for one in reports if one.manifest)
    for headline in filter(None, dict.fromkeys(headlines)):
        click.echo(harmless(headline))
    for report in reports:
        if report.outcome in ("orphaned", "blocked"):
            advice = " Its output is kept until --prune." if report.outcome == "orphaned" else ""
            line = f"{report.partition} is {report.outcome}: {report.reasons[0]}.{advice}"
            click.echo(harmless(line), err=True)
    click.echo(_closing_line(reports, seconds))
    failed = any(report.outcome in ("failed", "blocked") for report in reports)
    return int(failed or too_lax)


def _of_asset(reports: Sequence[Report], asset: str) -> list[Report]:
    return [report for report in reports if report.partition.asset == asset]


def _row(asset: str, reports: Sequence[Report]) -> tuple[object, ...]:
    outcomes = Counter(report.outcome for report in reports)
    manifests = [report.manifest for report in reports if report.manifest]
    files = [output.file for manifest in manifests for output in manifest.files]
    folders = sorted({named_folder(manifest) for manifest in manifests})
    return (
        asset,
        ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items())),
        len(files),
        human_bytes(sum(file.bytes for file in files)),
        ", ".join(folders),
    )


def _closing_line(reports: Sequence[Report], seconds: float) -> str:
    attempted = any(report.attempted for report in reports)
    units = counted(sum(report.units_run for report in reports), "unit")
    parts = [f"Ran {units} in {seconds:.1f} s." if attempted else "Nothing to build."]
    episodes = [one for report in reports if report.manifest for one in report.manifest.episodes]
    for status in ("quarantined", "excluded"):
        if count := len({one.episode_id for one in episodes if one.status == status}):
            parts.append(f"{counted(count, 'episode')} {status}.")
    severities: Counter[str] = Counter(
        one.severity for report in reports for one in report.findings
    )
    if severities:
        nouns = {"error": "error", "warning": "warning", "info": "note"}
        counts = [
            counted(severities[name], noun) for name, noun in nouns.items() if severities[name]
        ]
        parts.append(f"Findings: {', '.join(counts)}; see `robo-assets status`.")
    return " ".join(parts)


def print_dry_run(survey: Survey, wanted: Wanted, policy: Policy) -> None:
    rows: list[tuple[object, ...]] = []
    written = removed = 0
    for found in overview(survey, wanted, policy):
        own_policy = wanted.policy_for([found.partition], policy)
        if not found.is_due(own_policy):
            continue
        why = "; ".join(found.reasons) or "forced"
        cost: tuple[object, ...] = (None, None, None)
        try:
            if not found.follows_upstream:
                size = estimate(survey, found, own_policy)
                cost = size.units, human_bytes(size.write_bytes), human_bytes(size.remove_bytes)
                written, removed = written + size.write_bytes, removed + size.remove_bytes
        except FindingError as refusal:
            why = f"it would fail: {told(survey, refusal.finding)}"
        rows.append((found.partition.asset, found.partition.key, *cost, why))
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
