"""Evaluates the checks of partitions that no run is building, so that the UI shows their state.

Runs tell of what they build. All else comes from here: a file that broke or was mended, a changed
setting, a build by another account, a wipe. It takes a run, because Dagster can store only one
result of a check for each partition outside of runs.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import dagster as dg

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.sensor_scan import READ_LIMIT_BYTES
from robo_assets.build.planning.staleness import NOT_READ_YET
from robo_assets.build.planning.status import PartitionStatus, statuses
from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import Config, load_config
from robo_assets.defs import tags
from robo_assets.defs.event_storage import pooled_connections
from robo_assets.defs.events import AssetEvent, AssetEvents, ShownAsset
from robo_assets.defs.failures import as_failure
from robo_assets.defs.instance import partitions_under_way
from robo_assets.defs.partitions import register_partitions
from robo_assets.defs.resources import CommandStatuses, HomeResource
from robo_assets.records.locks import lock

_MOST_PICTURES = 10


@dg.op(
    name="check_partitions",
    description="Compares each partition with its recordings, settings and outputs.",
    config_schema={"assets": dg.Field([str], default_value=[], description="All, if empty.")},
    required_resource_keys={"robo_home"},
    out={},
)
def _check_partitions(context: dg.OpExecutionContext) -> Iterator[AssetEvent]:
    home = context.resources.robo_home
    if isinstance(home, CommandStatuses):
        yield from status_events(context, home.config, home.assets, known=home.statuses)
        return
    with as_failure(), pooled_connections(context.instance):
        yield from status_events(context, load_config(home.find()), context.op_config["assets"])


@dg.job(
    name="check_status",
    description="Evaluates `up_to_date` and `findings` where they have changed. It builds nothing.",
    run_tags={tags.CHECKS: "true"},
    resource_defs={"robo_home": HomeResource()},
)
def check_status() -> None:
    _check_partitions()


def status_events(
    context: dg.OpExecutionContext,
    config: Config,
    assets: Sequence[str],
    *,
    known: Sequence[PartitionStatus] = (),
    due: Collection[Partition] = (),
    failing: Collection[Partition] = (),
    read_limit_bytes: int | None = READ_LIMIT_BYTES,
) -> Iterator[AssetEvent]:
    """Looks at `assets` (all, if empty), and gives the events for what Dagster does not show yet.

    `due`: those whose checks the run must evaluate. `failing`: those that it could not build.
    """
    instance, run_id = context.instance, context.run_id
    with lock(config.home, "status-check"):  # else an older look could be reported last
        inventory = Inventory(config)
        found, passed_over = look(instance, inventory, assets, known, read_limit_bytes, run_id)
        for asset, of_asset in groupby(found, lambda status: status.partition.asset):
            events = AssetEvents(context, inventory, asset, _MOST_PICTURES)
            under_way = partitions_under_way(instance, but=run_id)
            try:
                for status in of_asset:
                    partition = status.partition
                    if partition in due or partition in failing:
                        yield from events.of_look(status, may_materialize=partition not in failing)
                    elif under_way(partition):
                        passed_over.add(asset)
                    elif events.shown.differs_from(status):
                        yield from events.of_look(status, may_materialize=True)
            finally:
                events.save()
    if passed_over:
        instance.add_run_tags(run_id, {tags.PASSED_OVER: " ".join(sorted(passed_over))})


class Look(NamedTuple):
    statuses: list[PartitionStatus]
    passed_over: set[str]  # the assets with further partitions, which cannot be judged now


def look(
    instance: dg.DagsterInstance,
    inventory: Inventory,
    assets: Sequence[str],
    known: Sequence[PartitionStatus] = (),
    read_limit_bytes: int | None = READ_LIMIT_BYTES,
    own_run_id: str | None = None,
) -> Look:
    """Registers the partitions, and gives the statuses of those that no other run is building.

    `known`: what a build has just found, which is not looked at again.
    """
    under_way = partitions_under_way(instance, but=own_run_id)
    known = [status for status in known if _is_current(inventory, status)]
    found = list(statuses(inventory, assets, known=known, read_limit_bytes=read_limit_bytes))
    for asset in dict.fromkeys([*(assets or RECIPES), *(one.partition.asset for one in found)]):
        register_partitions(instance, inventory, asset)
    result = Look([], set())
    for status in found:
        # One with files that have not been read yet may well be fresh.
        if under_way(status.partition) or NOT_READ_YET in status.reasons:
            result.passed_over.add(status.partition.asset)
        else:
            result.statuses.append(status)
    return result


def unreported(
    instance: dg.DagsterInstance, found: Sequence[PartitionStatus]
) -> list[PartitionStatus]:
    """Those of which Dagster shows something else."""
    assets = {status.partition.asset for status in found}
    shown = {asset: ShownAsset(instance, asset) for asset in assets}
    return [status for status in found if shown[status.partition.asset].differs_from(status)]


def _is_current(inventory: Inventory, status: PartitionStatus) -> bool:
    manifests = inventory.current(status.partition), status.manifest
    return len({manifest and manifest.materialization_id for manifest in manifests}) == 1
