"""Each partition's findings, as an asset check. It reports; what is published is decided before."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from robo_assets.building.builder import Report
from robo_assets.core.findings import Finding

NAME = "findings"
DESCRIPTION = "Nothing in the partition's recordings raised a warning or an error."
_MOST_ROWS = 200
_ORDER = {"error": 0, "warning": 1, "info": 2}
_COLUMNS = ("severity", "rule", "episode_id", "message")


def check_result(report: Report) -> dg.AssetCheckResult:
    """For the asset's own step."""
    return dg.AssetCheckResult(**_verdict(report))


def check_evaluation(report: Report) -> dg.AssetCheckEvaluation:
    """For a bulk run or a sensor."""
    asset_key, key = dg.AssetKey(report.partition.asset), report.partition.key
    return dg.AssetCheckEvaluation(asset_key=asset_key, partition=key, **_verdict(report))


def _verdict(report: Report) -> dict[str, Any]:
    serious = sum(finding.severity != "info" for finding in report.findings)
    failed = report.outcome == "failed"
    return {
        "check_name": NAME,
        "passed": not serious,
        "description": f"Warnings and errors: {serious}. Notes: {len(report.findings) - serious}.",
        "severity": dg.AssetCheckSeverity.ERROR if failed else dg.AssetCheckSeverity.WARN,
        "metadata": {"findings": findings_table(report.findings)} if report.findings else {},
    }


def findings_table(findings: Sequence[Finding]) -> dg.TableMetadataValue:
    """The gravest first. The catalog's `findings` has them all."""
    shown = sorted(findings, key=lambda finding: _ORDER[finding.severity])[:_MOST_ROWS]
    return dg.MetadataValue.table(
        [dg.TableRecord({name: getattr(one, name) or "" for name in _COLUMNS}) for one in shown],
        dg.TableSchema([dg.TableColumn(name) for name in _COLUMNS]),
    )
