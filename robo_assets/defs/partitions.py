"""Each asset's dynamic partitions, and which upstream partitions each of them reads."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import dagster as dg

from robo_assets.catalog.assets import RECIPES
from robo_assets.core.names import split_key
from robo_assets.defs.dagster_internals import (
    PartitionsSubset,
    UpstreamPartitionsResult,
    backfill_under_way,
    seen_by_the_daemon_as_all,
)
from robo_assets.defs.reported import update_reported
from robo_assets.planning.inventory import Inventory, Partition
from robo_assets.planning.selection import PartitionSelection


def partitions_name(asset: str) -> str:
    return f"{asset}_by_{RECIPES[asset].partitioned_by.replace(' ', '_')}"


PARTITIONS = {
    asset: dg.DynamicPartitionsDefinition(name=partitions_name(asset)) for asset in RECIPES
}


@seen_by_the_daemon_as_all
class SameVariant(dg.AllPartitionMapping):
    """Dagster's daemon runs no code of ours, so a backfill waits for all variants."""

    description = "Each partition reads all upstream partitions of its variant, else the default's."

    def get_downstream_partitions_for_partitions(
        self,
        upstream_partitions_subset: PartitionsSubset[str],
        upstream_partitions_def: dg.PartitionsDefinition[Any],
        downstream_partitions_def: dg.PartitionsDefinition[Any],
        current_time: datetime | None = None,
        dynamic_partitions_store: Any = None,
    ) -> PartitionsSubset[str]:
        with dg.partition_loading_context(current_time, dynamic_partitions_store):
            return _in_same_variants(upstream_partitions_subset, downstream_partitions_def)

    def get_upstream_mapped_partitions_result_for_partitions(
        self,
        downstream_partitions_subset: PartitionsSubset[str] | None,
        downstream_partitions_def: dg.PartitionsDefinition[Any] | None,
        upstream_partitions_def: dg.PartitionsDefinition[Any],
        current_time: datetime | None = None,
        dynamic_partitions_store: Any = None,
    ) -> UpstreamPartitionsResult:
        with dg.partition_loading_context(current_time, dynamic_partitions_store):
            return UpstreamPartitionsResult(
                partitions_subset=_in_same_variants(
                    downstream_partitions_subset, upstream_partitions_def, upstream=True
                ),
                required_but_nonexistent_subset=upstream_partitions_def.empty_subset(),
            )


def _in_same_variants(
    subset: PartitionsSubset[str] | None,
    other: dg.PartitionsDefinition[Any],
    *,
    upstream: bool = False,
) -> PartitionsSubset[str]:
    keys = other.get_partition_keys()
    if subset is not None:
        ours = {split_key(key)[0] for key in subset.get_partition_keys()}
        theirs = {split_key(key)[0] for key in keys}
        variants = ours | ({""} if upstream and ours - theirs else set())
        keys = [key for key in keys if split_key(key)[0] in variants]
    return other.subset_with_partition_keys(keys)


def partition_mapping(asset: str, upstream: str) -> dg.PartitionMapping:
    if RECIPES[asset].partitioned_by == RECIPES[upstream].partitioned_by:
        return dg.IdentityPartitionMapping()
    return SameVariant()


def add_partitions(
    instance: dg.DagsterInstance, asset: str, partitions: Iterable[Partition]
) -> set[str]:
    """Registers those that are new. Gives the keys that were registered before."""
    registered = set(instance.get_dynamic_partitions(partitions_name(asset)))
    if new := [partition.key for partition in partitions if partition.key not in registered]:
        instance.add_dynamic_partitions(partitions_name(asset), new)
    return registered


def register_partitions(instance: dg.DagsterInstance, inventory: Inventory, asset: str) -> None:
    """Adds the asset's new partitions, and deletes those that have ended."""
    # One that is built only on request stays out, or Materialize all would build it.
    shown = PartitionSelection([asset], with_upstream=False, on_request="if_built")
    registered = add_partitions(instance, asset, shown.partitions(inventory, asset))
    unlisted = registered.difference(partition.key for partition in inventory.partitions(asset))
    ended = [key for key in unlisted if inventory.current(Partition(asset, key)) is None]
    if ended and not backfill_under_way(instance):  # it would fail as a whole
        for key in ended:
            instance.delete_dynamic_partition(partitions_name(asset), key)
        update_reported(inventory.home, Path(instance.root_directory), asset, dict.fromkeys(ended))


def nominal_key(first: Partition) -> str | None:
    """The partition key of a run that builds `first` and others that form no range with it.

    Dagster runs an asset without a key only if it has no partitioned upstream.
    """
    return first.key if first.recipe.upstream else None
