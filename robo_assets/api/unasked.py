"""The SO-100 index that every home gets, where its user has not asked for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

from robo_assets.build.planning.inventory import Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.config.loading import Config
from robo_assets.labs.so100.settings import INDEX_ASSET, So100Settings
from robo_assets.pipelines import LEROBOT

_CHANGES_OF_GROUP = ("set_group_changed", "set_group_dropped")


@dataclass(frozen=True)
class CommandSelection(PartitionSelection):
    """What a command builds. An index that nobody asked for is built too, but never strictly."""

    unasked_variants: frozenset[str] = frozenset()

    @classmethod
    def of(cls, selection: PartitionSelection, config: Config) -> "CommandSelection":
        values = {field.name: getattr(selection, field.name) for field in fields(selection)}
        # Whatever is named needs the index only if it is the index, or stands on it.
        if selection.assets or selection.keys or selection.dependencies is not None:
            return cls(**values)
        unasked = frozenset(
            variant
            for variant, settings in config.variants[LEROBOT.name].items()
            if isinstance(settings, So100Settings) and not settings.configures_any_set
        )
        return cls(**values, unasked_variants=unasked)

    def is_unasked(self, partition: Partition) -> bool:
        return partition.asset == INDEX_ASSET and partition.variant in self.unasked_variants

    def policy_for(self, partitions: Sequence[Partition], policy: Policy) -> Policy:
        if any(map(self.is_unasked, partitions)):
            policy = replace(policy, strict=False)
        return super().policy_for(partitions, policy)


def unasked_lines(status: PartitionStatus) -> Iterator[str]:
    """What must be said even of an index that nobody asked for, as someone may train on it."""
    if status.outcome == "failed" and status.manifest and status.manifest.files:
        yield f"{status.partition} is left as it was. {status.why}"
    elif status.outcome == "built":
        for finding in status.findings:
            if finding.rule in _CHANGES_OF_GROUP:
                yield f"{status.partition}: {finding.cause} {finding.remedy}"
