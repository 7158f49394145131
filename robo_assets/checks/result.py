"""What a check says of an episode."""

from dataclasses import dataclass, field
from typing import Any

from robo_assets.core.findings import Finding


@dataclass(frozen=True)
class QualityResult:
    """`facts` go into `EpisodeRow.facts`. Of a number, more is always worse."""

    facts: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def combine(*assessments: QualityResult) -> QualityResult:
    """All the findings, and the worst value of each fact."""
    facts: dict[str, Any] = {}
    for assessment in assessments:
        for name, value in assessment.facts.items():
            facts[name] = max(facts.get(name, value), value)
    return QualityResult(
        facts, [finding for assessment in assessments for finding in assessment.findings]
    )
