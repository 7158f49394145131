"""What a build would do, why, and how many bytes it would write and remove."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.staleness import Assessment, refusal_message
from robo_assets.build.planning.status import GraphWalk, selected_groups
from robo_assets.build.planning.work import Work, plan_work
from robo_assets.core.errors import FindingError
from robo_assets.core.home import Home
from robo_assets.records.integrity import owned_files
from robo_assets.records.ownership import of_original


@dataclass(frozen=True)
class Estimate:
    units: int
    write_bytes: int
    remove_bytes: int
    leaving: Sequence[Path]  # the files that it removes, and the unit files behind them


@dataclass(frozen=True)
class PlannedBuild:
    partition: Partition
    why: str
    estimate: Estimate | None = None  # None where it would fail, or depends on an earlier step


def dry_run(
    inventory: Inventory, selection: PartitionSelection, policy: Policy
) -> Iterator[PlannedBuild]:
    walk = GraphWalk(inventory, policy, set())
    for partitions in selected_groups(inventory, selection):
        group, group_policy = walk.assess(partitions), selection.policy_for(partitions, policy)
        due = [assessment for assessment in group if assessment.is_due(group_policy)]
        if any(assessment.state != "fresh" for assessment in due):
            walk.will_change(partitions[0])
        if due:
            yield from _planned(inventory, group, due, group_policy)


def _planned(
    inventory: Inventory, group: Sequence[Assessment], due: Sequence[Assessment], policy: Policy
) -> Iterator[PlannedBuild]:
    try:
        work = None if due[0].follows_upstream else plan_work(inventory, group, policy)
    except FindingError as refusal:
        why = f"it would fail: {refusal_message(inventory.home, refusal)}"
        yield from (PlannedBuild(assessment.partition, why) for assessment in due)
        return
    for assessment in due:
        foreign = work.in_the_way if work and assessment is due[0] else []
        estimate = _estimate(inventory.home, assessment, work, foreign, policy) if work else None
        yield PlannedBuild(
            assessment.partition, "; ".join(assessment.reasons) or "forced", estimate
        )


def _estimate(
    home: Home, assessment: Assessment, work: Work, foreign: Sequence[str], policy: Policy
) -> Estimate:
    previous, fingerprint = assessment.previous, assessment.fingerprint
    units = write_bytes = 0
    kept: set[str] = set()
    if assessment.request is not None:
        keys = {unit.key for unit in assessment.plan.units}
        missing = [work.missing[key] for key in keys & work.missing.keys()]
        reused = (work.reusable[key] for key in keys & work.reusable.keys())
        kept = {file.hash for unit in reused for file in unit.files.values()}
        units = len(missing)
        write_bytes = sum(unit.output_bytes for unit in missing) + assessment.plan.finish_bytes
        if previous and fingerprint and previous.fingerprint.folder != fingerprint.folder:
            previous = None  # its files are left where they are
    theirs = of_original(home, previous, replace=policy.replace)
    gone = {file.path for file in owned_files(previous) if file.hash not in kept} - theirs
    published = [output.file for output in previous.files] if previous else []
    remove_bytes = sum(file.bytes for file in published if file.path in gone)
    remove_bytes += sum(home.absolute(name).lstat().st_size for name in foreign)
    leaving = [*foreign, *sorted(gone)]
    return Estimate(units, write_bytes, remove_bytes, list(map(home.absolute, leaving)))
