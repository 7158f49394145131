"""The two checks on each partition. They only report: what is published is decided before."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from robo_assets.build.planning.status import PartitionStatus
from robo_assets.core.findings import Finding
from robo_assets.core.names import counted, some
from robo_assets.defs.dagster_internals import unstable_api
from robo_assets.defs.partitions import PARTITIONS

FINDINGS, UP_TO_DATE = "findings", "up_to_date"
_DESCRIPTIONS = {
    FINDINGS: "Nothing in the partition's recordings raised a warning or an error.",
    UP_TO_DATE: "The partition is fresh: not stale, held, orphaned or failed.",
}
_MOST_FINDINGS = 50
_ORDER = {"error": 0, "warning": 1, "info": 2}


def check_specs(asset: str) -> list[dg.AssetCheckSpec]:
    with unstable_api():
        return [
            dg.AssetCheckSpec(name, asset=asset, description=text, partitions_def=PARTITIONS[asset])
            for name, text in _DESCRIPTIONS.items()
        ]


def verdicts(status: PartitionStatus) -> dict[str, bool]:
    """Whether the partition passes, by the check's name."""
    return {
        FINDINGS: all(finding.severity == "info" for finding in status.findings),
        UP_TO_DATE: status.state == "fresh",
    }


def evaluations(status: PartitionStatus, target: Any) -> Iterator[dg.AssetCheckEvaluation]:
    """`target` is the partition's latest materialization."""
    failed = status.state == "failed"
    details: dict[str, tuple[str, dict[str, Any]]] = {
        FINDINGS: (_tally(status.findings), {"findings": _table(status.findings)}),
        UP_TO_DATE: (f"It is {status.state}.", {"state": status.state, "why": _why(status)}),
    }
    for name, passed in verdicts(status).items():
        description, metadata = details[name]
        yield dg.AssetCheckEvaluation(
            dg.AssetKey(status.partition.asset),
            name,
            passed,
            metadata,
            target,
            dg.AssetCheckSeverity.ERROR if failed else dg.AssetCheckSeverity.WARN,
            description,
            partition=status.partition.key,
        )


def state(status: PartitionStatus) -> dict[str, Any]:
    """Metadata for the partition's page. Dagster merges it key by key, so no key is left out."""
    return {"state": status.state, "why": _why(status), "findings": _table(status.findings)}


def _why(status: PartitionStatus) -> str:
    if status.state == "orphaned" and status.manifest:
        paths = [source.path for source in status.manifest.inputs]
        lost = some(paths or list(status.manifest.fingerprint.upstream))
        return (
            f"{status.why}. It was built from {lost}. Put back what is gone, or remove its outputs "
            "with `prune` in the Launchpad or with `robo-assets build --prune`."
        )
    if status.state == "orphaned":
        return (
            f"{status.why}, and it was never built. Put its recordings back, or remove it "
            "with `robo-assets build --prune`."
        )
    return status.why or "Nothing that it is built from has changed."


def _table(findings: Sequence[Finding]) -> dg.MetadataValue[Any]:
    """The gravest first, in one column so that it fits a laptop. The catalog has them all."""
    if not findings:
        return dg.MetadataValue.text("none")
    shown = sorted(findings, key=lambda finding: _ORDER[finding.severity])[:_MOST_FINDINGS]
    rows = [
        dg.TableRecord({"message": f"{finding.severity}: {finding.message} [{finding.rule}]"})
        for finding in shown
    ]
    return dg.MetadataValue.table(rows, dg.TableSchema([dg.TableColumn("message")]))


def _tally(findings: Sequence[Finding]) -> str:
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    counts = (
        counted(sum(finding.severity == severity for finding in findings), noun)
        for severity, noun in nouns.items()
    )
    return f"{', '.join(counts)}."
