"""Each partition's state without building anything: for `status`, dry runs, sensors and the UI."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from robo_assets.build.planning.inventory import Inventory, Partition, commit_groups
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.staleness import Assessment, State, assess, with_hold
from robo_assets.core.findings import Finding
from robo_assets.core.manifest import Manifest
from robo_assets.sets.recipe import TrainingSet

_MOST_INCOMPLETE = 3  # named in a reason


@dataclass(frozen=True)
class PartitionStatus:
    """What a build did to one partition, or else the state that it was found in."""

    partition: Partition
    outcome: State | Literal["built", "removed"]
    reasons: Sequence[str] = ()
    manifest: Manifest | None = None  # the current one
    findings: Sequence[Finding] = ()
    attempted: bool = False
    units_run: int = 0  # for the whole commit, on its first partition
    incomplete: Sequence[Finding] = ()  # what its new recordings lack
    unbuilt_inputs: Mapping[str, str] | None = None  # see `inputs`

    @classmethod
    def of(cls, assessment: Assessment) -> "PartitionStatus":
        return cls(
            assessment.partition,
            assessment.state,
            assessment.reasons,
            assessment.previous,
            assessment.findings,
            incomplete=assessment.incomplete if assessment.state in ("stale", "missing") else (),
            unbuilt_inputs=assessment.inputs,
        )

    @property
    def inputs(self) -> Mapping[str, str] | None:
        """The hash of each of its recordings as it is now, where that is known."""
        if self.state == "fresh" and self.manifest:
            return self.manifest.fingerprint.inputs
        return {} if self.state == "orphaned" else self.unbuilt_inputs

    @property
    def state(self) -> str:
        """As users see it: fresh, stale, missing, held, failed, orphaned or removed."""
        if self.outcome in ("blocked", "waiting"):
            return "stale" if self.manifest else "missing"
        return "fresh" if self.outcome == "built" else self.outcome

    @property
    def caveat(self) -> str:
        """What `fresh` alone would hide, such as that no episode is usable."""
        return str(self.manifest.summary.get("caveat", "")) if self.manifest else ""

    @property
    def why(self) -> str:
        """The reasons for `state`, any settings that are not the config's, and any caveat."""
        reasons = () if self.outcome == "built" else self.reasons
        overrides = self.manifest.overrides if self.manifest else {}
        notes = [f"{name} = {value!r} from the Launchpad" for name, value in overrides.items()]
        gaps = [finding.message for finding in self.incomplete[:_MOST_INCOMPLETE]]
        if (more := len(self.incomplete) - _MOST_INCOMPLETE) > 0:
            gaps.append(f"{more:,} more are incomplete")
        return "; ".join(filter(None, [*reasons, *gaps, *notes, self.caveat])).replace(".; ", "; ")


class GraphWalk:
    """Assesses partitions upstream first. What stands on a changing partition is stale too."""

    def __init__(self, inventory: Inventory, policy: Policy, changing: set[str]) -> None:
        self._inventory, self._policy, self._changing = inventory, policy, changing

    def will_change(self, partition: Partition) -> None:
        self._changing.add(_change(partition.asset, partition.variant, partition.name))

    def assess(self, partitions: Sequence[Partition]) -> list[Assessment]:
        """One commit's partitions. Those that are stale or missing count as changing."""
        group = [self._assess(partition) for partition in partitions]
        if any(assessment.state in ("stale", "missing") for assessment in group):
            self.will_change(partitions[0])
        return group

    def _assess(self, partition: Partition) -> Assessment:
        assessment = assess(self._inventory, partition, self._policy)
        upstream = partition.recipe.upstream
        variants = {
            name: self._inventory.upstream_variant(name, partition.variant) for name in upstream
        }
        changes = {asset: _change(asset, variants[asset], partition.name) for asset in upstream}
        behind = [asset for asset in upstream if changes[asset] in self._changing]
        if not behind or assessment.state == "orphaned":
            return with_hold(self._inventory, assessment)
        return replace(
            assessment,
            state="stale" if assessment.previous else "missing",
            reasons=[f"{behind[0]} must be built first"],
            request=None,
            follows_upstream=True,
        )


def _change(asset: str, variant: str, name: str) -> str:
    """An export stands only on its own set. Other assets may stand on any upstream partition."""
    return f"{asset} {variant} {name}" if asset == TrainingSet.asset else f"{asset} {variant}"


def selected_groups(inventory: Inventory, selection: PartitionSelection) -> list[list[Partition]]:
    """The partitions of each commit, in the order of the pipelines."""
    partitions = [
        partition
        for asset in selection.in_pipeline_order()
        for partition in selection.partitions(inventory, asset)
    ]
    selection.require_matched(partitions)
    return commit_groups(partitions)


def statuses(
    inventory: Inventory,
    assets: Sequence[str] = (),
    *,
    known: Iterable[PartitionStatus] = (),
    read_limit_bytes: int | None = None,
) -> Iterator[PartitionStatus]:
    """What `status` shows. What a build has just found is `known`, and is not looked at again."""
    policy = Policy(read_limit_bytes=read_limit_bytes, read_unbuilt=False)
    walk = GraphWalk(inventory, policy, set())
    built = {status.partition: status for status in known}
    for partitions in selected_groups(inventory, PartitionSelection(assets, on_request="if_built")):
        if all(partition in built for partition in partitions):
            yield from (built[partition] for partition in partitions)
        else:
            yield from map(PartitionStatus.of, walk.assess(partitions))


def stale_parents(
    inventory: Inventory, partitions: Sequence[Partition]
) -> dict[Partition, PartitionStatus]:
    """For each of one asset's partitions, an upstream partition that must be built before it."""
    upstream = partitions[0].recipe.upstream if partitions else ()
    behind = [
        status
        for status in (statuses(inventory, upstream) if upstream else ())
        if status.partition.asset in upstream and status.outcome in ("stale", "missing")
    ]

    def is_parent(other: Partition, partition: Partition) -> bool:
        is_alike = other.recipe.partitioned_by == partition.recipe.partitioned_by
        variant = inventory.upstream_variant(other.asset, partition.variant)
        return other.variant == variant and (other.name == partition.name or not is_alike)

    return {
        partition: status
        for partition in partitions
        for status in reversed(behind)
        if is_parent(status.partition, partition)
    }
