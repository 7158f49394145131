"""What we use of Dagster beyond its public API. pyproject.toml bounds its version for this."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import dagster as dg
import sqlalchemy
from dagster._core.asset_graph_view.asset_graph_view import AssetGraphView
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.definitions.partitions.mapping import UpstreamPartitionsResult
from dagster._core.definitions.partitions.subset import PartitionsSubset
from dagster._core.definitions.temporal_context import TemporalContext
from dagster._core.errors import DagsterAssetCheckFailedError
from dagster._core.events import (
    AssetMaterializationPlannedData,
    AssetObservationData,
    StepMaterializationData,
)
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus
from dagster._core.execution.plan.outputs import StepOutputData, StepOutputHandle
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    SqlEventLogStorageTable,
)
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.event_log.sqlite.sqlite_event_log import SqliteEventLogStorage
from dagster._time import get_current_datetime

__all__ = [
    "AssetGraph",
    "DagsterAssetCheckFailedError",
    "PartitionsSubset",
    "UpstreamPartitionsResult",
]

DATA_VERSION_TAG = "dagster/data_version"
PARTITION_TAG = "dagster/partition"
BACKFILL_TAG = "dagster/backfill"

M = TypeVar("M", bound=dg.AllPartitionMapping)
AssetEvent = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation


@contextmanager
def unstable_api() -> Iterator[None]:
    """Partitioned checks are in preview, and observable assets in beta."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield


def seen_by_the_daemon_as_all(mapping: type[M]) -> type[M]:
    """Dagster's daemon gets built-in mappings by their name, and takes any other for identity."""
    mapping.__name__ = dg.AllPartitionMapping.__name__
    return mapping


def _output_handle(context: dg.AssetExecutionContext) -> StepOutputHandle:
    name = context.assets_def.get_output_name_for_asset_key(context.assets_def.key)
    return StepOutputHandle(context.get_step_execution_context().step.key, name)


def output_context(context: dg.AssetExecutionContext) -> dg.OutputContext:
    step = context.get_step_execution_context()
    return cast(dg.OutputContext, step.get_output_context(_output_handle(context)))


def output_event(context: dg.AssetExecutionContext) -> dg.DagsterEvent:
    """Lets later steps of the run start. An `Output` would materialize all partitions again."""
    step = context.get_step_execution_context()
    return dg.DagsterEvent.step_output_event(step, StepOutputData(_output_handle(context)))


def graph_and_instance(context: dg.OutputContext) -> tuple[AssetGraph, dg.DagsterInstance]:
    return context.step_context.job_def.asset_layer.asset_graph, context.step_context.instance


def takes_ranges(context: dg.OutputContext) -> bool:
    """Whether the asset is written for runs of several partitions, of which this may have one."""
    node = graph_and_instance(context)[0].get(context.asset_key)
    return node.backfill_policy is not None or not context.has_partition_key


def add_partition_metadata(
    context: dg.OutputContext, key: str | None, metadata: dict[str, Any]
) -> None:
    step = context.step_context
    step.add_asset_metadata(metadata, asset_key=context.asset_key, partition_key=key)


def set_data_version(context: dg.OutputContext, version: str) -> None:
    """Unless the asset gave its own."""
    context.step_context.set_data_version(context.asset_key, dg.DataVersion(version))


def plan_materialization(
    instance: dg.DagsterInstance, run: dg.DagsterRun, asset: str, partition_key: str
) -> None:
    """Unless a materialization follows, the partition is red if the run fails, and else not."""
    planned = AssetMaterializationPlannedData(dg.AssetKey(asset), partition_key)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(run.job_name, asset, planned)
    instance.report_dagster_event(event, run.run_id)


def finished_run(
    instance: dg.DagsterInstance, job: dg.JobDefinition, tags: dict[str, str], *, failed: bool
) -> dg.DagsterRun:
    """A run to file events under. It is born finished, so no crash can leave it hanging."""
    status = dg.DagsterRunStatus.FAILURE if failed else dg.DagsterRunStatus.SUCCESS
    return instance.create_run_for_job(job, status=status, tags=tags)


def store_event(instance: dg.DagsterInstance, run: dg.DagsterRun, event: AssetEvent) -> None:
    stored: Any
    if isinstance(event, dg.AssetMaterialization):
        kind, stored = "ASSET_MATERIALIZATION", StepMaterializationData(event)
    elif isinstance(event, dg.AssetObservation):
        kind, stored = "ASSET_OBSERVATION", AssetObservationData(event)
    else:
        kind, stored = "ASSET_CHECK_EVALUATION", event
    wrapped = dg.DagsterEvent(kind, run.job_name, event_specific_data=stored)
    instance.report_dagster_event(wrapped, run.run_id)


def latest_materialization(
    instance: dg.DagsterInstance, asset_key: dg.AssetKey, partition_key: str | None = None
) -> AssetCheckEvaluationTargetMaterializationData | None:
    """A check that does not name this as its target counts as never run."""
    keys = None if partition_key is None else [partition_key]
    records_filter = dg.AssetRecordsFilter(asset_key, asset_partitions=keys)
    for record in instance.fetch_materializations(records_filter, limit=1).records:
        return AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
    return None


def data_versions(instance: dg.DagsterInstance, asset: str) -> dict[str, str]:
    """Of each partition's latest materialization; empty for one that carries none."""
    key, kind = dg.AssetKey(asset), dg.DagsterEventType.ASSET_MATERIALIZATION
    tags = instance.event_log_storage.get_latest_tags_by_partition(key, kind, [DATA_VERSION_TAG])
    return {
        partition: tags.get(partition, {}).get(DATA_VERSION_TAG, "")
        for partition in instance.get_materialized_partitions(key)
    }


def last_wipe(instance: dg.DagsterInstance, asset: str) -> float | None:
    for record in instance.get_asset_records([dg.AssetKey(asset)]):
        details = record.asset_entry.asset_details
        return details.last_wipe_timestamp if details else None
    return None


def check_results(instance: dg.DagsterInstance, asset: str, check: str) -> dict[str, bool | None]:
    """Whether each partition passed. None where the UI counts its last result as void."""
    key = dg.AssetCheckKey(dg.AssetKey(asset), check)
    passed = {"SUCCEEDED": True, "FAILED": False}
    return {
        info.partition_key: passed.get(info.latest_execution_status.value)
        if info.is_current
        else None
        for info in instance.event_log_storage.get_asset_check_partition_info([key])
        if info.partition_key is not None
    }


def forget_colours(instance: dg.DagsterInstance, asset: str) -> None:
    """Dagster's cache keeps a partition red until it is materialized."""
    instance.wipe_asset_cached_status([dg.AssetKey(asset)])


def backfill_under_way(instance: dg.DagsterInstance) -> bool:
    return bool(instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED])))


def runs_with_latest_events(instance: dg.DagsterInstance) -> set[str]:
    """Those that hold a partition's last event of a kind, or its last result of a check."""
    events, checks = SqlEventLogStorageTable.c, AssetCheckExecutionsTable.c
    run_ids: set[str] = set()
    with _index(instance) as connection:
        for table, kinds in (
            (events, [events.dagster_event_type]),
            (checks, [checks.check_name, checks.execution_status == "PLANNED"]),
        ):
            latest = sqlalchemy.select(sqlalchemy.func.max(table.id)).where(
                table.asset_key.is_not(None)
            )
            latest = latest.group_by(table.asset_key, table.partition, *kinds).correlate(None)
            run_ids.update(
                connection.scalars(sqlalchemy.select(table.run_id).where(table.id.in_(latest)))
            )
    return run_ids


def delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Dagster leaves the results of its checks behind."""
    instance.delete_run(run_id)
    with _index(instance) as connection:
        checks = AssetCheckExecutionsTable
        connection.execute(checks.delete().where(checks.c.run_id == run_id))


def files_of_run(instance: dg.DagsterInstance, run_id: str) -> list[Path]:
    """Its logs and its own database of events, which outlast `delete_run`."""
    paths, storage = [Path(instance.storage_directory(), run_id)], instance.event_log_storage
    if isinstance(storage, SqliteEventLogStorage):
        paths += [Path(storage.path_for_shard(run_id) + end) for end in ("", "-wal", "-shm")]
    return paths


def _index(instance: dg.DagsterInstance) -> AbstractContextManager[sqlalchemy.Connection]:
    return cast(SqlEventLogStorage, instance.event_log_storage).index_transaction()


def parent_partitions(
    graph: AssetGraph, instance: dg.DagsterInstance, asset_key: dg.AssetKey, key: str | None
) -> Iterator[tuple[dg.AssetKey, str | None]]:
    """What one partition stands on. None is the key of an asset without partitions."""
    for parent in sorted(graph.get(asset_key).parent_keys):
        if not graph.get(parent).is_partitioned:
            yield parent, None
            continue
        with dg.partition_loading_context(dynamic_partitions_store=instance):
            mapped = graph.get_parent_partition_keys_for_child(key, parent, asset_key)
            keys = sorted(map(str, mapped.partitions_subset.get_partition_keys()))
        yield from ((parent, parent_key) for parent_key in keys)


@dataclass(frozen=True)
class DagsterStatus:
    is_missing: bool
    failure: str | None
    stale_reasons: Sequence[str]


class DagsterStaleness:
    """Dagster's own judgement of partitions, as the UI shows it."""

    def __init__(self, graph: AssetGraph, instance: dg.DagsterInstance) -> None:
        now = TemporalContext(effective_dt=get_current_datetime(), last_event_id=None)
        view = AssetGraphView(temporal_context=now, instance=instance, asset_graph=graph)
        self._instance = instance
        self._resolver = CachingStaleStatusResolver(instance, graph, view)

    def of(self, asset_key: dg.AssetKey, key: str | None) -> DagsterStatus:
        causes = self._resolver.get_stale_causes(asset_key, key)
        return DagsterStatus(
            self._resolver.get_status(asset_key, key) == StaleStatus.MISSING,
            self._failure(asset_key, key),
            list(dict.fromkeys(f"it {cause.reason}" for cause in causes)),
        )

    def _failure(self, asset_key: dg.AssetKey, key: str | None) -> str | None:
        instance = self._instance
        planned = instance.get_latest_planned_materialization_info(asset_key, key)
        run = instance.get_run_by_id(planned.run_id) if planned else None
        if not (planned and run and run.is_failure):
            return None
        built = latest_materialization(instance, asset_key, key)
        if not built or built.storage_id < planned.storage_id:
            return "its last run failed"
        for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION):
            check = entry.get_dagster_event().asset_check_evaluation_data
            is_grave = check.blocking and check.severity == dg.AssetCheckSeverity.ERROR
            if check.asset_key == asset_key and is_grave and not check.passed:
                return f"its blocking check {check.check_name} failed"
        return None
