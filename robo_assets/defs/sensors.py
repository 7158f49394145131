"""One sensor for each pipeline. It launches the builds that are due, and the checks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

import dagster as dg

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.sensor_scan import scan
from robo_assets.build.planning.stale_reasons import naming
from robo_assets.build.planning.staleness import Assessment
from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import NO_SENSORS_VARIABLE, General, load_config
from robo_assets.core.digest import digest
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.recipe import Pipeline
from robo_assets.defs import tags
from robo_assets.defs.asset_run import KEYS_FIELD
from robo_assets.defs.assets import JOBS
from robo_assets.defs.dagster_internals import backfill_states, own_instance
from robo_assets.defs.instance import fail_dead_runs, partitions_under_way
from robo_assets.defs.partitions import register_partitions
from robo_assets.defs.resources import HomeResource
from robo_assets.defs.retention import delete_some_old_runs
from robo_assets.defs.sensor_checks import check_request
from robo_assets.defs.sensor_cursors import CursorFile
from robo_assets.defs.sensor_looks import Looks
from robo_assets.defs.status_check import check_status
from robo_assets.pipelines import PIPELINES
from robo_assets.records.liveness import command_is_building

_BACKFILL_INTERVAL_SECONDS = 10


def sensors(home: HomeResource) -> list[dg.SensorDefinition]:
    if os.environ.get(NO_SENSORS_VARIABLE):
        return [_after_backfills(home)]
    general = General()
    with suppress(RoboAssetsError):  # each tick reports it, until it is mended
        general = load_config(home.find()).general
    building = [_sensor(home, pipeline, general.sensor_interval_seconds) for pipeline in PIPELINES]
    return [*building, _after_backfills(home)]


def _sensor(home: HomeResource, pipeline: Pipeline, interval_seconds: int) -> dg.SensorDefinition:
    looks = Looks()

    @dg.sensor(
        name=f"{pipeline.name}_sensor",
        description=f"Builds what is new or changed in raw/{pipeline.source}, once it is quiet."
        if pipeline.source
        else f"{pipeline.description} Builds them once their sources are built.",
        jobs=[*(JOBS[asset] for asset in pipeline.assets), check_status],
        minimum_interval_seconds=interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def reconcile(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        def look() -> dg.SensorResult:
            with own_instance(context) as instance:
                return _look(instance, Inventory.of(home.find()), pipeline, cursor_hash)

        cursor_hash = context.cursor
        try:
            return looks.result(look)
        except RoboAssetsError as cause:
            return _paused(context, cause)

    return reconcile


def _after_backfills(home: HomeResource) -> dg.SensorDefinition:
    """Dagster fails a backfill that loses a partition, so its own runs cannot delete one."""
    looks = Looks()

    @dg.sensor(
        name="ended_partitions_sensor",
        description="Takes partitions that a backfill removed off the lists. It builds nothing.",
        minimum_interval_seconds=_BACKFILL_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def delete_ended(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        backfills = backfill_states(context.instance)
        cursor = digest(sorted(backfills))
        if not backfills or any(backfills.values()) or cursor == context.cursor:
            return dg.SensorResult(skip_reason="No backfill has ended since the last look.")

        def look() -> dg.SensorResult:
            inventory = Inventory.of(home.find())
            with own_instance(context) as instance:
                for asset in RECIPES:
                    register_partitions(instance, inventory, asset)
            return dg.SensorResult(skip_reason="The lists are up to date.", cursor=cursor)

        try:
            return looks.result(look)
        except RoboAssetsError as cause:
            return dg.SensorResult(skip_reason=str(cause))

    return delete_ended


def _paused(context: dg.SensorEvaluationContext, cause: RoboAssetsError) -> dg.SensorResult:
    """A failed tick would bury the message in a stack trace, and print it again at each tick."""
    message = f"Nothing is built until this is mended: {cause}"
    if context.cursor != message:
        context.log.error(message)
    # The sensor's page shows the cursor, and the reason only after a click.
    return dg.SensorResult(skip_reason=message, cursor=message)


def _look(
    instance: dg.DagsterInstance, inventory: Inventory, pipeline: Pipeline, cursor_hash: str | None
) -> dg.SensorResult:
    cursors = CursorFile(inventory.config.dagster_folder, pipeline.name, cursor_hash)
    cursor = cursors.read()
    fail_dead_runs(instance, inventory.config)
    in_a_run = partitions_under_way(instance)
    needed = PartitionSelection(pipeline.assets).needed()
    commanded = {asset for asset in needed if command_is_building(inventory.home, asset)}
    result = scan(
        inventory,
        pipeline,
        cursor,
        lambda partition: partition.asset in commanded or in_a_run(partition),
    )
    for asset in set(pipeline.assets) - commanded:
        register_partitions(instance, inventory, asset)
    requests = list(_build_requests(result.due))
    if checks := check_request(
        instance, result, cursor, inventory.config.affected_assets(pipeline)
    ):
        requests.append(checks)
    if requests:
        delete_some_old_runs(instance, inventory.config)
    return dg.SensorResult(
        run_requests=requests,
        skip_reason=None if requests else _summary(result.seen),
        cursor=cursors.write(cursor),
    )


def _build_requests(due: Sequence[Partition]) -> Iterator[dg.RunRequest]:
    """One run for each asset. A range of partitions would take in the fresh ones between."""
    for asset in dict.fromkeys(partition.asset for partition in due):
        first, *others = (partition.key for partition in due if partition.asset == asset)
        yield dg.RunRequest(
            job_name=JOBS[asset].name,
            partition_key=first,
            run_config={"ops": {asset: {"config": {KEYS_FIELD: others}}}} if others else None,
            tags={tags.AUTOMATIC: "true", tags.ASSET: asset},
        )


def _summary(seen: Sequence[Assessment]) -> str:
    lines = [f"{sum(assessment.state == 'fresh' for assessment in seen)} fresh."]
    if arriving := [source for assessment in seen for source in assessment.waiting]:
        lines.append(f"{naming('Not yet complete and quiet', arriving)}.")
    gaps = [finding.message for assessment in seen for finding in assessment.incomplete]
    lines += list(dict.fromkeys(gaps))[:10]
    others = [assessment for assessment in seen if assessment.state not in ("fresh", "waiting")]
    lines += [
        f"{assessment.partition} is {assessment.state}: {assessment.reasons[0]}"
        for assessment in others[:10]
    ]
    return "\n".join(lines)
