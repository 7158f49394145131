"""One sensor for each pipeline. It launches what is due, and keeps the UI level with the home."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import dagster as dg

from robo_assets.config.loading import NO_SENSORS_VARIABLE, General, load_config
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.recipe import Pipeline
from robo_assets.defs import tags
from robo_assets.defs.asset_run import KEYS_FIELD
from robo_assets.defs.assets import JOBS
from robo_assets.defs.instance import fail_dead_runs, partitions_under_way
from robo_assets.defs.partitions import nominal_key, register_partitions
from robo_assets.defs.resources import HomeResource
from robo_assets.defs.retention import delete_some_old_runs
from robo_assets.defs.sensor_cursors import CursorFile
from robo_assets.defs.status_sync import report_statuses
from robo_assets.pipelines import PIPELINES
from robo_assets.planning.inventory import Inventory, Partition
from robo_assets.planning.selection import PartitionSelection
from robo_assets.planning.sensor_scan import Scan, scan
from robo_assets.planning.stale_reasons import naming
from robo_assets.planning.staleness import Assessment
from robo_assets.planning.status import PartitionStatus
from robo_assets.store.liveness import command_is_building

_REPORT_SECONDS = 15.0  # of a tick, after its scan


def sensors(home: HomeResource) -> list[dg.SensorDefinition]:
    if os.environ.get(NO_SENSORS_VARIABLE):
        return []
    general = General()
    with suppress(RoboAssetsError):  # each tick reports it, until it is mended
        general = load_config(home.find()).general
    return [_sensor(home, pipeline, general.sensor_interval_seconds) for pipeline in PIPELINES]


def _sensor(home: HomeResource, pipeline: Pipeline, interval_seconds: int) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{pipeline.name}_sensor",
        description=f"Builds what is new or changed in raw/{pipeline.source}, once it is quiet."
        if pipeline.source
        else "Builds the sets, their exports and their caches, once their sources are built.",
        jobs=[JOBS[asset] for asset in pipeline.assets],
        minimum_interval_seconds=interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def reconcile(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            return _tick(context, Inventory.of(home.find()), pipeline)
        except RoboAssetsError as cause:
            raise dg.Failure(str(cause)) from None

    return reconcile


def _tick(
    context: dg.SensorEvaluationContext, inventory: Inventory, pipeline: Pipeline
) -> dg.SensorResult:
    instance = context.instance
    cursors = CursorFile(inventory.config.dagster_folder, pipeline.name, context.cursor)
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
    deadline = time.monotonic() + _REPORT_SECONDS
    report_statuses(instance, inventory, _worth_reporting(result), deadline=deadline)
    if requests := list(_run_requests(result.due)):
        delete_some_old_runs(instance, inventory.config)
    return dg.SensorResult(
        run_requests=requests,
        skip_reason=None if requests else _summary(result.seen),
        cursor=cursors.write(cursor),
    )


def _run_requests(due: Sequence[Partition]) -> Iterator[dg.RunRequest]:
    """One run for each asset. A range of partitions would take in the fresh ones between."""
    for asset in dict.fromkeys(partition.asset for partition in due):
        partitions = [partition for partition in due if partition.asset == asset]
        keys = [partition.key for partition in partitions]
        listed = {"ops": {asset: {"config": {KEYS_FIELD: keys}}}}
        yield dg.RunRequest(
            job_name=JOBS[asset].name,
            partition_key=keys[0] if len(keys) == 1 else nominal_key(partitions[0]),
            run_config=None if len(keys) == 1 else listed,
            tags={tags.AUTOMATIC: "true", tags.ASSET: asset},
        )


def _worth_reporting(result: Scan) -> Iterator[PartitionStatus]:
    """Leaves out what a run is about to change, and what cannot be judged until it is quiet."""
    due = set(result.due)
    for assessment in result.seen:
        if assessment.partition in due or (assessment.follows_upstream and (due or result.is_busy)):
            continue
        previous = assessment.previous
        built = {source.id for source in previous.inputs} if previous else set()
        if not assessment.waiting:
            yield PartitionStatus.of(assessment)
        elif not built.issuperset(assessment.waiting) and not assessment.failed_attempt:
            why, findings = ["new recordings are still arriving"], assessment.findings
            yield PartitionStatus(assessment.partition, "waiting", why, previous, findings)


def _summary(seen: Sequence[Assessment]) -> str:
    lines = [f"{sum(assessment.state == 'fresh' for assessment in seen)} fresh."]
    if arriving := [source for assessment in seen for source in assessment.waiting]:
        lines.append(f"{naming('Not yet complete and quiet', arriving)}.")
    others = [assessment for assessment in seen if assessment.state not in ("fresh", "waiting")]
    lines += [
        f"{assessment.partition} is {assessment.state}: {assessment.reasons[0]}"
        for assessment in others[:10]
    ]
    return "\n".join(lines)
