"""Each asset's dynamic partitions, and which upstream partitions each of them reads."""

from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from robo_assets.build.planning.inventory import PIPELINE_OF, Inventory, Partition
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.catalog.assets import RECIPES
from robo_assets.core.recipe import Pipeline
from robo_assets.defs.dagster_internals import backfill_states
from robo_assets.defs.reported import update_reported


def partitions_name(asset: str) -> str:
    return f"{asset}_by_{RECIPES[asset].partitioned_by.replace(' ', '_')}"


PARTITIONS = {
    asset: dg.DynamicPartitionsDefinition(name=partitions_name(asset)) for asset in RECIPES
}


def raw_key(pipeline: Pipeline) -> dg.AssetKey:
    return dg.AssetKey(["raw", pipeline.source])


def raw_partitions_name(pipeline: Pipeline) -> str:
    """A raw asset has the partitions of the assets that read it, each with a data version."""
    return f"raw_{pipeline.source}_by_{pipeline.recipes[0].partitioned_by}"


def reads_namesake(asset: str, upstream: str) -> bool:
    """Whether a partition reads only the upstream partition that has its key."""
    return RECIPES[asset].partitioned_by == RECIPES[upstream].partitioned_by


def dependencies(asset: str) -> list[dg.AssetDep]:
    """Dagster has no mapping for "all of one variant". The manifests hold the exact lineage."""
    if not RECIPES[asset].upstream:
        raw = raw_key(PIPELINE_OF[asset])
        return [dg.AssetDep(raw, partition_mapping=dg.IdentityPartitionMapping())]
    return [
        dg.AssetDep(
            upstream,
            partition_mapping=dg.IdentityPartitionMapping()
            if reads_namesake(asset, upstream)
            else dg.AllPartitionMapping(),
        )
        for upstream in RECIPES[asset].upstream
    ]


def add_partitions(
    instance: dg.DagsterInstance, asset: str, partitions: Iterable[Partition]
) -> None:
    keys = [partition.key for partition in partitions]
    if not RECIPES[asset].upstream:
        _add_keys(instance, raw_partitions_name(PIPELINE_OF[asset]), keys)
    _add_keys(instance, partitions_name(asset), keys)


def _add_keys(instance: dg.DagsterInstance, name: str, keys: list[str]) -> None:
    registered = set(instance.get_dynamic_partitions(name))
    if new := [key for key in keys if key not in registered]:
        instance.add_dynamic_partitions(name, new)


def register_partitions(instance: dg.DagsterInstance, inventory: Inventory, asset: str) -> None:
    """Adds the asset's new partitions, and deletes those that have ended."""
    # One that is built only on request stays out, or Materialize all would build it.
    shown = PartitionSelection([asset], with_upstream=False, on_request="if_built")
    add_partitions(instance, asset, shown.partitions(inventory, asset))
    registered = set(instance.get_dynamic_partitions(partitions_name(asset)))
    unlisted = registered.difference(partition.key for partition in inventory.partitions(asset))
    ended = [key for key in unlisted if inventory.current(Partition(asset, key)) is None]
    if ended and not any(backfill_states(instance).values()):  # it would fail as a whole
        for key in ended:
            _delete_partition(instance, asset, key)
        update_reported(inventory.home, Path(instance.root_directory), asset, dict.fromkeys(ended))


def _delete_partition(instance: dg.DagsterInstance, asset: str, key: str) -> None:
    instance.delete_dynamic_partition(partitions_name(asset), key)
    pipeline = PIPELINE_OF[asset]
    readers = [recipe.asset for recipe in pipeline.recipes if not recipe.upstream]
    is_read = any(instance.has_dynamic_partition(partitions_name(one), key) for one in readers)
    if asset in readers and not is_read:
        instance.delete_dynamic_partition(raw_partitions_name(pipeline), key)
