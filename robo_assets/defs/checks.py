"""Two checks on each partition. They report; what may be published is decided before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from robo_assets.building.survey import Partition
from robo_assets.core.findings import Finding

DESCRIPTIONS = {
    "findings": "Nothing in the recordings raised a warning or an error.",
    "up_to_date": "The partition is fresh, as `robo-assets status` sees it.",
}
_MOST_ROWS = 200
_ORDER = {"error": 0, "warning": 1, "info": 2}
_COLUMNS = ("severity", "rule", "episode_id", "message")


@dataclass(frozen=True)
class Verdict:
    partition: Partition
    check_name: str
    passed: bool
    description: str
    severity: dg.AssetCheckSeverity
    metadata: dict[str, Any]

    def as_result(self) -> dg.AssetCheckResult:
        """For the asset's own step."""
        return dg.AssetCheckResult(
            check_name=self.check_name,
            passed=self.passed,
            description=self.description,
            severity=self.severity,
            metadata=self.metadata,
        )

    def as_evaluation(self) -> dg.AssetCheckEvaluation:
        """For a bulk run or a sensor."""
        return dg.AssetCheckEvaluation(
            asset_key=dg.AssetKey(self.partition.asset),
            partition=self.partition.key,
            check_name=self.check_name,
            passed=self.passed,
            description=self.description,
            severity=self.severity,
            metadata=self.metadata,
        )


def verdicts(
    partition: Partition, state: str, reasons: Sequence[str], findings: Sequence[Finding]
) -> list[Verdict]:
    severity = dg.AssetCheckSeverity.ERROR if state == "failed" else dg.AssetCheckSeverity.WARN
    serious = sum(finding.severity != "info" for finding in findings)
    fresh = state in ("fresh", "built")
    return [
        Verdict(
            partition,
            "findings",
            not serious,
            f"{serious} warnings or errors, {len(findings) - serious} notes.",
            severity,
            {"findings": findings_table(findings)} if findings else {},
        ),
        Verdict(
            partition,
            "up_to_date",
            fresh,
            "fresh" if fresh else state,
            severity,
            {} if fresh else {"why": "; ".join(reasons)},
        ),
    ]


def findings_table(findings: Sequence[Finding]) -> dg.TableMetadataValue:
    """The gravest first. The catalog's `findings` has them all."""
    shown = sorted(findings, key=lambda finding: _ORDER[finding.severity])[:_MOST_ROWS]
    return dg.MetadataValue.table(
        [dg.TableRecord({name: getattr(one, name) or "" for name in _COLUMNS}) for one in shown],
        dg.TableSchema([dg.TableColumn(name) for name in _COLUMNS]),
    )
