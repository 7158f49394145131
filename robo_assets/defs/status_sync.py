"""Makes Dagster show what `status` shows: the partitions, their colours and their checks.

Runs tell of what they build. All else comes from here: a file that broke or was mended, a build by
another account, a wipe, a run that was killed.
"""

import time
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial

import dagster as dg

from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import Config
from robo_assets.defs import checks, dagster_internals, tags
from robo_assets.defs.event_storage import pooled_connections
from robo_assets.defs.events import AssetEvents
from robo_assets.defs.instance import partitions_under_way
from robo_assets.defs.partitions import PARTITIONS, register_partitions
from robo_assets.defs.reported import status_hash
from robo_assets.planning.inventory import Inventory, Partition
from robo_assets.planning.sensor_scan import READ_LIMIT_BYTES
from robo_assets.planning.staleness import NOT_READ_YET
from robo_assets.planning.status import PartitionStatus, statuses
from robo_assets.store.locks import lock

_MOST_PICTURES = 10


# Dagster's lists know only built, missing and failed. Red is the one way not to look fresh there.
_RED_STATES = ("stale", "held", "orphaned", "failed")


def _marking_run(instance: dg.DagsterInstance, state: str, red: bool) -> dg.DagsterRun:
    """Dagster takes checks and colours only from a run, and a run needs a job. Nothing executes."""

    @dg.job(name=f"mark_{state}", description=f"Tells the UI of partitions that are {state}.")
    def job() -> None:
        dg.op(name="mark")(lambda: None)()

    return dagster_internals.finished_run(instance, job, {tags.MARKS: state}, failed=red)


def sync_status(
    instance: dg.DagsterInstance,
    config: Config,
    assets: Sequence[str] = (),
    *,
    known: Sequence[PartitionStatus] = (),
    own_run_id: str | None = None,
    turning_red: Collection[Partition] = (),
    read_limit_bytes: int | None = READ_LIMIT_BYTES,
) -> None:
    """Looks at `assets` (all, if empty) and reports what Dagster does not show yet.

    `known`: what a build has just found. `turning_red`: what the calling run is about to fail.
    """
    with lock(config.home, "status-sync"):  # else an older look could be reported last
        under_way = partitions_under_way(instance, but=own_run_id)
        inventory = Inventory(config)
        known = [status for status in known if _is_current(inventory, status)]
        current = list(statuses(inventory, assets, known=known, read_limit_bytes=read_limit_bytes))
        for asset in assets or RECIPES:
            register_partitions(instance, inventory, asset)
        idle = [status for status in current if not under_way(status.partition)]
        report_statuses(instance, inventory, idle, turning_red=turning_red)


def _is_current(inventory: Inventory, status: PartitionStatus) -> bool:
    manifests = inventory.current(status.partition), status.manifest
    return len({manifest and manifest.materialization_id for manifest in manifests}) == 1


def report_statuses(
    instance: dg.DagsterInstance,
    inventory: Inventory,
    partition_statuses: Iterable[PartitionStatus],
    *,
    turning_red: Collection[Partition] = (),
    deadline: float = float("inf"),
) -> None:
    """Give the statuses upstream first. What is left at the `deadline` waits for the next call."""
    by_asset: dict[str, list[PartitionStatus]] = {}
    for status in partition_statuses:
        if NOT_READ_YET not in status.reasons:  # it may well be fresh
            by_asset.setdefault(status.partition.asset, []).append(status)
    run_for = cache(partial(_marking_run, instance))
    with pooled_connections(instance):
        for asset, asset_statuses in by_asset.items():
            ui_state = _AssetUiState(instance, asset, turning_red)
            events = AssetEvents(instance, inventory, asset, _MOST_PICTURES)
            cleared = False
            for status in asset_statuses:
                key, was_red = status.partition.key, status.partition.key in ui_state.red
                red = ui_state.must_be_red(status)
                materialize = ui_state.lacks_materialization(status, events)
                has_update = materialize or ui_state.lacks_checks(status, events)
                for event in events.of(status, materialized=materialize) if has_update else ():
                    dagster_internals.store_event(instance, run_for(status.state, red), event)
                events.remember(status, materialized=materialize)
                if red != was_red or (red and has_update):
                    run = run_for(status.state, red)
                    dagster_internals.plan_materialization(instance, run, asset, key)
                    cleared |= not red
                if time.monotonic() > deadline:
                    break
            events.save()
            if cleared:
                dagster_internals.forget_colours(instance, asset)


class _AssetUiState:
    """One asset, as the UI shows it now."""

    def __init__(
        self, instance: dg.DagsterInstance, asset: str, turning_red: Collection[Partition]
    ) -> None:
        partitions_def = PARTITIONS[asset]
        keys = partitions_def.get_partition_keys(dynamic_partitions_store=instance)
        colours = instance.get_status_by_partition(dg.AssetKey(asset), keys, partitions_def) or {}
        self.red = {key for key, colour in colours.items() if colour and colour.name == "FAILED"}
        self.red |= {partition.key for partition in turning_red if partition.asset == asset}
        self._versions = dagster_internals.data_versions(instance, asset)
        self._checks = {
            name: dagster_internals.check_results(instance, asset, name)
            for name in (checks.FINDINGS, checks.UP_TO_DATE)
        }

    def must_be_red(self, status: PartitionStatus) -> bool:
        key = status.partition.key
        if status.outcome == "waiting":  # a copy under way is no cause for alarm
            return key in self.red
        # Dagster cannot forget the materialization of an earlier partition with this key.
        return status.state in _RED_STATES or (status.state == "missing" and key in self._versions)

    def lacks_materialization(self, status: PartitionStatus, events: AssetEvents) -> bool:
        if status.manifest is None:
            return False
        last = events.reported.get(status.partition.key)
        looks_unsynced = status.state == "fresh" and last and last.upstream != events.upstream_hash
        version = self._versions.get(status.partition.key)
        return version != status.manifest.data_version or bool(looks_unsynced)

    def lacks_checks(self, status: PartitionStatus, events: AssetEvents) -> bool:
        key = status.partition.key
        is_blank = key not in self._versions and key not in self._checks[checks.UP_TO_DATE]
        if status.state == "missing" and is_blank:  # its colour says so
            return False
        last = events.reported.get(key)
        results = {name: passed.get(key) for name, passed in self._checks.items()}
        return results != checks.verdicts(status) or not last or last.status != status_hash(status)
