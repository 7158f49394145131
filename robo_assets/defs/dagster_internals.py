"""All that we use of Dagster beyond its documented API, each with its reason.

There are three private imports: the two below, and the one in `event_storage.py`.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

# A check counts only if it names the materialization that it judged. The public `AssetCheckResult`
# names one, but only in a run of a single partition.
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

# A run can declare one partition or one range, and ours build whichever are due. A partition that
# its run has not planned never turns red, and keeps the banner of an earlier run that failed.
from dagster._core.events import AssetMaterializationPlannedData

AssetGraph = Any  # Dagster exports no name for it


def check_target(
    record: dg.EventLogRecord | None,
) -> AssetCheckEvaluationTargetMaterializationData | None:
    if record is None:
        return None
    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )


def plan_materialization(context: dg.OpExecutionContext, asset: str, partition_key: str) -> None:
    """Records that the run has taken the partition on."""
    planned = AssetMaterializationPlannedData(dg.AssetKey(asset), partition_key)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(
        context.job_name, context.op_def.name, planned
    )
    context.instance.report_dagster_event(event, context.run_id)


@contextmanager
def unstable_api() -> Iterator[None]:
    """Partitioned checks are in preview, and observable assets and backfill policies in beta."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield


# Only GraphQL documents these, and a command runs without a web server.


def backfill_states(instance: dg.DagsterInstance) -> dict[str, bool]:
    """Whether each backfill is still under way, by its id."""
    return {one.backfill_id: one.status.name == "REQUESTED" for one in instance.get_backfills()}


def report_run_failed(instance: dg.DagsterInstance, run: dg.DagsterRun, reason: str) -> None:
    instance.report_run_failed(run, reason)


def last_planning_run(
    instance: dg.DagsterInstance, asset_key: dg.AssetKey, key: str | None
) -> tuple[dg.DagsterRun, int] | None:
    """The last run that set out to build the partition, and the storage id at which it did."""
    planned = instance.get_latest_planned_materialization_info(asset_key, key)
    run = instance.get_run_by_id(planned.run_id) if planned else None
    return (run, planned.storage_id) if run and planned else None


def check_evaluations(instance: dg.DagsterInstance, run_id: str) -> list[dg.AssetCheckEvaluation]:
    entries = instance.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    return [entry.get_dagster_event().asset_check_evaluation_data for entry in entries]


# The lineage of a user's asset needs the partitions that it stands on, and the contexts of an IO
# manager document no way to them, nor to a data version or to one partition's metadata.


def asset_graph(definitions: dg.Definitions) -> AssetGraph:
    return definitions.resolve_asset_graph()


def graph_and_instance(context: dg.OutputContext) -> tuple[AssetGraph, dg.DagsterInstance]:
    return context.step_context.job_def.asset_layer.asset_graph, context.step_context.instance


def takes_ranges(context: dg.OutputContext) -> bool:
    """Whether the asset is written for runs of several partitions, of which this may have one."""
    node = graph_and_instance(context)[0].get(context.asset_key)
    return node.backfill_policy is not None or not context.has_partition_key


def run_of(context: dg.OutputContext | dg.InputContext) -> dg.DagsterRun:
    return context.step_context.dagster_run


def add_partition_metadata(
    context: dg.OutputContext, key: str | None, metadata: dict[str, Any]
) -> None:
    step = context.step_context
    step.add_asset_metadata(metadata, asset_key=context.asset_key, partition_key=key)


def set_data_version(context: dg.OutputContext, version: str) -> None:
    """Unless the asset gave its own."""
    context.step_context.set_data_version(context.asset_key, dg.DataVersion(version))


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


def own_instance(context: dg.SensorEvaluationContext) -> dg.DagsterInstance:
    """For work that may outlast the tick, whose end closes `context.instance`. Close it too."""
    assert context.instance_ref is not None
    return dg.DagsterInstance.from_ref(context.instance_ref)
