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
    from robo_assets.building.builder import Report
    from robo_assets.building.loose_ends import loose_ends
    from robo_assets.building.overview import overview
    from robo_assets.building.survey import Survey
    from robo_assets.building.wanted import Wanted
    from robo_assets.cli.rows import print_rows
    from robo_assets.cli.summary import print_findings
    from robo_assets.core.home import Home

    survey = Survey.of(Home.find(home))
    rows, reports = [], []
    kinds: Counter[tuple[str, str]] = Counter()
    for found in overview(survey, Wanted()):
        reports.append(Report.of(found))
        findings = reports[-1].findings
        kinds.update((finding.severity, finding.rule) for finding in findings)
        notes = [
            f"{name} = {value!r} from the Launchpad" for name, value in found.overrides.items()
        ]
        state = found.state
        if state == "blocked":
            state = "stale" if found.previous else "missing"
        rules = dict(Counter(finding.rule for finding in findings))
        rows.append(
            (
                found.partition.asset,
                found.partition.key,
                state,
                len(findings) if format == "table" else rules,
                "; ".join([*found.reasons, *notes]),
            )
        )
    of_the_home = loose_ends(survey, reports, thorough=True)
    kinds.update((finding.severity, finding.rule) for finding in of_the_home)
    print_rows(("asset", "partition", "state", "findings", "why"), rows, format)
    if format == "table" and kinds:
        click.echo()
        order = sorted(kinds, key=lambda kind: (kind[0] == "info", kind))
        print_rows(
            ("severity", "rule", "findings"), [(*kind, kinds[kind]) for kind in order], format
        )
    print_findings(finding for finding in of_the_home if finding.severity != "info")
