"""The body of every asset: builds any number of partitions through the asset's IO manager.

A click, a backfill, a sensor, `build`, `export` and `convert` all come here.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import dagster as dg

from robo_assets.config.loading import Config, load_config
from robo_assets.core.errors import RoboAssetsError
from robo_assets.defs import dagster_internals, tags
from robo_assets.defs.event_storage import pooled_connections
from robo_assets.defs.events import AssetEvents
from robo_assets.defs.partitions import add_partitions
from robo_assets.defs.resources import CommandBuild
from robo_assets.defs.status_sync import sync_status
from robo_assets.execution.progress import ProgressListener
from robo_assets.execution.scheduler import Build, running_build
from robo_assets.planning.inventory import PIPELINE_OF, Inventory, Partition
from robo_assets.planning.policy import Policy
from robo_assets.planning.selection import PartitionSelection
from robo_assets.planning.status import PartitionStatus

FLAGS = {
    "force": "Reuse nothing from earlier builds.",
    "strict": "Publish nothing that has a warning.",
    "replace": "Overwrite or remove files that robo-assets did not write.",
    "prune": "Remove outputs whose inputs are gone.",
}
KEYS_FIELD = "partitions"
_MOST_PICTURES = 50
_MOST_FAILURES_SHOWN = 20


class PartitionsFailed(dg.Failure):
    """The run went through, and some of its partitions could not be built."""


class _RunLog(ProgressListener):
    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._log = context.log

    def note(self, text: str) -> None:
        self._log.warning(text)


def run_asset(context: dg.AssetExecutionContext, asset: str, io_manager: Any) -> Iterator[Any]:
    run, home = _AssetRun(context, asset, io_manager), context.resources.robo_home
    if isinstance(home, CommandBuild):  # the command tells of errors, and syncs the status
        yield from run.events(home.build)
    else:
        try:
            with pooled_connections(context.instance):
                yield from run.standalone(load_config(home.find()))
        except RoboAssetsError as cause:
            raise dg.Failure(str(cause), allow_retries=False) from None
    if run.failures:
        more = len(run.failures) - _MOST_FAILURES_SHOWN
        lines = run.failures[:_MOST_FAILURES_SHOWN] + [f"And {more:,} more."] * (more > 0)
        raise PartitionsFailed("\n".join(lines), allow_retries=False)
    if context.selected_asset_keys:
        yield dagster_internals.output_event(context)
    for name, spec in context.assets_def.check_specs_by_output_name.items():
        if spec.key in context.selected_asset_check_keys:  # else Dagster logs that it lacks them
            yield dg.Output(None, name)


class _AssetRun:
    def __init__(self, context: dg.AssetExecutionContext, asset: str, io_manager: Any) -> None:
        self._context, self._asset, self._io_manager = context, asset, io_manager
        has_keys = context.has_partition_key or context.has_partition_key_range
        # Dagster expects a materialization of each of these, and else shows them as failed.
        self._planned = set(context.partition_keys if has_keys else ())
        self._materialized: set[str] = set()
        self._is_automatic = tags.AUTOMATIC in context.run.tags
        self.failures: list[str] = []

    def standalone(self, config: Config) -> Iterator[Any]:
        """A run that Dagster launched. One of the checks alone only looks at the home."""
        refusal = None
        try:
            if self._context.selected_asset_keys:
                with self._build(config) as build:
                    yield from self.events(build)
                    yield from self._events_of_absent(build)
        except RoboAssetsError as cause:
            refusal = cause
        if not self._is_automatic:  # else the sensor's next tick does it
            unbuilt = self._planned - self._materialized if refusal or self.failures else ()
            sync_status(
                self._context.instance,
                config,
                config.affected_assets(PIPELINE_OF[self._asset]),
                own_run_id=self._context.run.run_id,
                turning_red={Partition(self._asset, key) for key in unbuilt},
            )
        if refusal:
            raise refusal

    def _build(self, config: Config) -> AbstractContextManager[Build]:
        settings = dict(self._context.op_execution_context.op_config or {})
        flags = {name: settings.pop(name, False) for name in FLAGS}
        listed = settings.pop(KEYS_FIELD, ())
        automatic = self._is_automatic and not settings
        always = bool(self._planned) and not automatic
        policy = Policy(automatic=automatic, always=always, overrides=settings, **flags)
        selection = PartitionSelection(
            [self._asset], sorted({*self._planned, *listed}), with_upstream=False
        )
        return running_build(Inventory(config), selection, policy, _RunLog(self._context))

    def events(self, build: Build) -> Iterator[Any]:
        """Lets `build` commit under this run, and tells Dagster of each partition as it ends."""
        context, asset = self._context, self._asset
        commit = partial(self._io_manager.handle_output, dagster_internals.output_context(context))
        add_partitions(context.instance, asset, build.inventory.partitions(asset))
        events = AssetEvents(context.instance, build.inventory, asset, _MOST_PICTURES)
        try:
            for status in build.results(asset, commit):
                if status.attempted or status.partition.key in self._planned:
                    yield from self._events_of(status, events)
        finally:
            events.save()

    def _events_of(self, status: PartitionStatus, events: AssetEvents) -> Iterator[Any]:
        context, key = self._context, status.partition.key
        if status.outcome == "removed":
            yield from self._ended(key)
            return
        kept = status.outcome in ("fresh", "orphaned") and not self._is_automatic
        materialized = status.outcome == "built" or kept
        if status.outcome in ("failed", "blocked"):
            self.failures.append(f"{status.partition} is {status.outcome}: {status.why}")
            if key not in self._planned:
                dagster_internals.plan_materialization(
                    context.instance, context.run, self._asset, key
                )
        elif status.state != "fresh":
            context.log.warning(f"{status.partition} is {status.state}: {status.why}")
        elif status.why:
            context.log.info(f"{status.partition} has {status.why}")
        if materialized:
            self._materialized.add(key)
        yield from events.of(status, materialized=materialized)

    def _events_of_absent(self, build: Build) -> Iterator[Any]:
        seen_keys = {status.partition.key for status in build.statuses}
        for key in sorted(self._planned - seen_keys):
            if dagster_internals.BACKFILL_TAG in self._context.run.tags or self._is_automatic:
                yield from self._ended(key)
            else:
                self.failures.append(f"{self._asset} has no partition {key!r} in this home.")

    def _ended(self, key: str) -> Iterator[Any]:
        """A backfill counts as failed unless each partition is materialized, even one that ends."""
        if key in self._planned and dagster_internals.BACKFILL_TAG in self._context.run.tags:
            self._materialized.add(key)
            metadata: dict[str, Any] = {"state": "removed", "files": 0}
            version = {dagster_internals.DATA_VERSION_TAG: "removed"}
            yield dg.AssetMaterialization(self._asset, None, metadata, key, version)
