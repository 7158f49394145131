"""A set's tallies by the shape of its robots. Only a set with `pad_to` has several."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.core.findings import Finding
from robo_assets.core.plan import Outcome
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Feature, Member, feature_key
from robo_assets.sets.ranges import DatasetRange, ranges_apart, ranges_by_dataset
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.transforms.shapes import Shape, shape_of


@dataclass
class RobotTallies:
    """Of the episodes of one shape, in the set's order."""

    candidates: list[Candidate] = field(default_factory=list)
    groups: list[Sequence[Member]] = field(default_factory=list)  # those of each unit
    outcomes: list[Outcome] = field(default_factory=list)


def by_shape(
    candidates: Sequence[Candidate], groups: Sequence[Sequence[Member]], outcomes: Sequence[Outcome]
) -> dict[Shape, RobotTallies]:
    robots: dict[Shape, RobotTallies] = defaultdict(RobotTallies)
    for candidate in candidates:
        robots[shape_of(candidate.episode)].candidates.append(candidate)
    for group, outcome in zip(groups, outcomes, strict=True):
        robot = robots[shape_of(group[0].episode)]
        robot.groups.append(group)
        robot.outcomes.append(outcome)
    return robots


def compared_ranges(
    robots: Mapping[Shape, RobotTallies],
    joints: Mapping[Shape, Mapping[str, Feature]],
    doubted: Collection[str],
    folder: Path,
    remedies: Remedies,
) -> tuple[dict[str, DatasetRange], list[Finding]]:
    """Each dataset's ranges, and a warning of each doubted one that lies apart from its like."""
    ranges: dict[str, DatasetRange] = {}
    findings: list[Finding] = []
    for shape, robot in robots.items():
        own = ranges_by_dataset([group[0].dataset for group in robot.groups], robot.outcomes)
        names = {feature_key(name): feature.names for name, feature in joints[shape].items()}
        compared = {dataset: ends for dataset, ends in own.items() if dataset in doubted}
        findings += ranges_apart(folder, compared, names, remedies)
        for dataset, ends in own.items():
            ranges[f"{dataset} {shape}" if dataset in ranges else dataset] = ends
    return ranges, findings
