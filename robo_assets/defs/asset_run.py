"""The body of every asset: builds any number of partitions through the asset's IO manager.

A click, a backfill, a sensor, `build`, `export` and `convert` all come here.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import dagster as dg

from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.execution.scheduler import Build, running_build
from robo_assets.build.planning.inventory import PIPELINE_OF, Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import PartitionStatus, stale_parents
from robo_assets.config.loading import Config, load_config
from robo_assets.core.errors import RoboAssetsError
from robo_assets.defs import tags
from robo_assets.defs.event_storage import pooled_connections
from robo_assets.defs.events import AssetEvents
from robo_assets.defs.failures import PartitionsFailed, as_failure
from robo_assets.defs.partitions import add_partitions
from robo_assets.defs.resources import CommandBuild
from robo_assets.defs.status_check import status_events

FLAGS = {
    "force": "Reuse nothing from earlier builds.",
    "strict": "Publish nothing that has a warning.",
    "replace": "Overwrite or remove files that robo-assets did not write.",
    "prune": "Remove outputs whose inputs are gone.",
}
KEYS_FIELD = "partitions"
_MOST_PICTURES = 50
_MOST_FAILURES_SHOWN = 20


class _RunLog(ProgressListener):
    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._log = context.log

    def note(self, text: str) -> None:
        self._log.warning(text)


def run_asset(context: dg.AssetExecutionContext, asset: str, io_manager: Any) -> Iterator[Any]:
    run, home = _AssetRun(context, asset, io_manager), context.resources.robo_home
    if isinstance(home, CommandBuild):  # the command tells of errors, and checks the rest
        yield from run.events(home.build)
    else:
        with as_failure(), pooled_connections(context.instance):
            yield from run.standalone(load_config(home.find()))
    if run.failures:
        more = len(run.failures) - _MOST_FAILURES_SHOWN
        lines = run.failures[:_MOST_FAILURES_SHOWN] + [f"And {more:,} more."] * (more > 0)
        raise PartitionsFailed("\n".join(lines), allow_retries=False)
    asset_outputs = {context.output_for_asset_key(key) for key in context.selected_asset_keys}
    for name in sorted(context.op_execution_context.selected_output_names - asset_outputs):
        yield dg.Output(None, name)  # else Dagster logs that it lacks the checks


class _AssetRun:
    def __init__(self, context: dg.AssetExecutionContext, asset: str, io_manager: Any) -> None:
        self._context, self._asset, self._io_manager = context, asset, io_manager
        has_keys = context.has_partition_key or context.has_partition_key_range
        # Dagster expects a materialization of each of these, and else shows them as failed.
        self._planned = set(context.partition_keys if has_keys else ())
        self._told: set[str] = set()
        # Re-execute is a click, though it copies the tags of a sensor's run.
        self._is_automatic = tags.AUTOMATIC in context.run.tags and not context.run.parent_run_id
        self._is_backfill = tags.BACKFILL in context.run.tags
        self.failures: list[str] = []

    def standalone(self, config: Config) -> Iterator[Any]:
        """A run that Dagster launched. One of the checks alone only looks at the home."""
        builds, refusal = bool(self._context.selected_asset_keys), None
        try:
            if builds:
                yield from self._build(config)
        except RoboAssetsError as cause:
            refusal = cause
        untold = {Partition(self._asset, key) for key in self._planned - self._told}
        if untold or not self._is_automatic:  # else the sensor's next tick looks at the rest
            yield from status_events(
                self._context.op_execution_context,
                config,
                config.affected_assets(PIPELINE_OF[self._asset]),
                due=untold,
                failing=untold if refusal or self.failures else (),
            )
        if refusal:
            raise refusal

    def _build(self, config: Config) -> Iterator[Any]:
        settings = dict(self._context.op_execution_context.op_config or {})
        flags = {name: settings.pop(name, False) for name in FLAGS}
        listed = settings.pop(KEYS_FIELD, ())
        automatic = self._is_automatic and not settings
        always = bool(self._planned) and not automatic
        policy = Policy(automatic=automatic, always=always, overrides=settings, **flags)
        inventory, keys = Inventory(config), {*self._planned, *listed}
        if not automatic:  # a sensor has seen to both, and what it listed may have ended since
            named = PartitionSelection([self._asset], listed)
            named.require_matched(inventory.partitions(self._asset))
            keys -= self._fail_on_stale_parents(inventory, keys)
            if self.failures and not keys:
                return
        selection = PartitionSelection([self._asset], sorted(keys), with_upstream=False)
        with running_build(inventory, selection, policy, _RunLog(self._context)) as build:
            yield from self.events(build)
        seen = {status.partition.key for status in build.statuses}
        for key in sorted((self._planned & keys) - seen):
            if self._is_backfill or self._is_automatic:
                yield from self._ended(key)
            else:
                self.failures.append(f"{self._asset} has no partition {key!r} in this home.")

    def _fail_on_stale_parents(self, inventory: Inventory, keys: set[str]) -> set[str]:
        """Gives the keys that are not to be built, as they would be out of date at once."""
        asked = PartitionSelection([self._asset], sorted(keys))
        partitions = list(filter(asked.names, inventory.partitions(self._asset)))
        blocked = set()
        for partition, parent in stale_parents(inventory, partitions).items():
            blocked.update(keys.intersection(partition.spellings))
            self.failures.append(
                f"{partition} was not built, because {parent.partition} is {parent.state} "
                f"({parent.why}). Materialize {parent.partition.asset} first."
            )
        return blocked

    def events(self, build: Build) -> Iterator[Any]:
        """Lets `build` commit under this run, and tells Dagster of each partition as it ends."""
        context, asset = self._context, self._asset
        # Without the run's resources, Dagster would create an instance to make others.
        output = dg.build_output_context(
            run_id=context.run.run_id, asset_key=asset, resources=context.resources
        )
        add_partitions(context.instance, asset, build.inventory.partitions(asset))
        events = AssetEvents(
            context.op_execution_context, build.inventory, asset, _MOST_PICTURES, self._planned
        )
        results: Iterable[PartitionStatus]
        results = build.results(asset, partial(self._io_manager.handle_output, output))
        try:
            if len(self._planned) > 1 and len(context.job_def.nodes) > 1:
                # Later steps wait for a result, which gives the whole range one data version.
                # So it comes first, and each partition's own materialization follows it.
                results = list(results)
                if not self.failures and not any(map(_has_failed, results)):
                    yield dg.MaterializeResult(asset_key=asset)
            for status in results:
                if status.attempted or status.partition.key in self._planned:
                    yield from self._events_of(status, events)
        finally:
            events.save()

    def _events_of(self, status: PartitionStatus, events: AssetEvents) -> Iterator[Any]:
        log = self._context.log
        if status.outcome == "removed":
            yield from self._ended(status.partition.key)
            return
        if _has_failed(status):
            self.failures.append(f"{status.partition} is {status.outcome}: {status.why}")
        elif status.state != "fresh":
            log.warning(f"{status.partition} is {status.state}: {status.why}")
        elif status.why:
            log.info(f"{status.partition} has {status.why}")
        kept = status.outcome in ("fresh", "orphaned") and not self._is_automatic
        materialized = bool(status.manifest) and (status.outcome == "built" or kept)
        self._told.add(status.partition.key)
        yield from events.of_attempt(status, materialized=materialized, failed=_has_failed(status))

    def _ended(self, key: str) -> Iterator[Any]:
        """A backfill counts as failed unless each partition is materialized, even one that ends."""
        self._told.add(key)
        if key in self._planned and self._is_backfill:
            why = "It has no files, and leaves this list when the backfill is over."
            metadata: dict[str, Any] = {"state": "removed", "why": why, "files": 0}
            version = {tags.DATA_VERSION: "removed"}
            yield dg.AssetMaterialization(self._asset, None, metadata, key, version)


def _has_failed(status: PartitionStatus) -> bool:
    return status.outcome in ("failed", "blocked")
