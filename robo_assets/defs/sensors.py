"""One sensor for each pipeline. It launches what is due, and keeps the UI level with the home."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import dagster as dg
import msgspec

from robo_assets.building.builder import Report
from robo_assets.building.config import General, load_config
from robo_assets.building.patrol import Memory, patrol
from robo_assets.building.reasons import naming
from robo_assets.building.staleness import Assessment
from robo_assets.building.survey import Partition, Survey
from robo_assets.core.digest import digest
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.recipe import Pipeline
from robo_assets.defs import checks, tags
from robo_assets.defs.assets import ASSETS
from robo_assets.defs.instance import UNDER_WAY, fail_dead_runs
from robo_assets.defs.jobs import catch_up, due_partitions
from robo_assets.defs.metadata import ID_KEY, materialization
from robo_assets.defs.partitions import PARTITIONS, partitions_name
from robo_assets.defs.resources import HomeResource
from robo_assets.recipes import PIPELINES

_MOST_SINGLE_RUNS = 3  # of one asset in one tick; more go into one run together
_MOST_UPDATES = 200  # of partitions' events in one tick; the rest follow
_MOST_PICTURES = 10
_UNFINISHED = [*UNDER_WAY, dg.DagsterRunStatus.QUEUED]
_PARTITION_TAG = "dagster/partition"


def sensors(home: HomeResource) -> list[dg.SensorDefinition]:
    general = General()
    with suppress(RoboAssetsError):  # each tick reports it, until it is mended
        general = load_config(home.find()).general
    return [_sensor(home, pipeline, general.sensor_interval_seconds) for pipeline in PIPELINES]


def _job_name(asset: str) -> str:
    return f"build_{asset}"


def _sensor(home: HomeResource, pipeline: Pipeline, interval_seconds: int) -> dg.SensorDefinition:
    jobs = [
        dg.define_asset_job(_job_name(recipe.asset), [ASSETS[recipe.asset]])
        for recipe in pipeline.recipes
    ]

    @dg.sensor(
        name=f"{pipeline.name}_sensor",
        description=f"Builds what is new or changed in raw/{pipeline.source}, once it is quiet.",
        jobs=[*jobs, catch_up],
        minimum_interval_seconds=interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def reconcile(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            return _tick(context, Survey.of(home.find()), pipeline)
        except RoboAssetsError as cause:
            raise dg.Failure(str(cause)) from None

    return reconcile


def _tick(
    context: dg.SensorEvaluationContext, survey: Survey, pipeline: Pipeline
) -> dg.SensorResult:
    instance, memory = context.instance, Memory()
    with suppress(msgspec.DecodeError):
        memory = msgspec.json.decode(context.cursor or "{}", type=Memory)
    fail_dead_runs(instance, survey.config)
    found = patrol(survey, pipeline, memory, _under_way(instance))
    requests = list(_run_requests(found.due))
    events = list(_news(instance, survey, found.seen, memory))
    return dg.SensorResult(
        run_requests=requests,
        skip_reason=None if requests else _summary(found.seen),
        dynamic_partitions_requests=list(_partition_requests(instance, survey, pipeline)),
        asset_events=events,
        cursor=msgspec.json.encode(memory).decode(),
    )


def _under_way(instance: dg.DagsterInstance) -> Callable[[Partition], bool]:
    """Ask before looking at the home: a run that ends in between has then left its manifest."""
    taken: set[tuple[str, str | None]] = set()
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        assets = [key.to_user_string() for key in run.asset_selection or ()]
        for asset in filter(None, [run.tags.get(tags.ASSET), *assets]):
            taken.add((asset, run.tags.get(_PARTITION_TAG)))
    return lambda one: (one.asset, one.key) in taken or (one.asset, None) in taken


def _run_requests(due: Sequence[Partition]) -> Iterator[dg.RunRequest]:
    for asset, count in Counter(partition.asset for partition in due).items():
        run_tags = {tags.AUTOMATIC: "true", tags.ASSET: asset}
        own = [partition for partition in due if partition.asset == asset]
        if count > _MOST_SINGLE_RUNS or own[0].recipe.shared_folder:
            run_config = {"ops": {due_partitions.name: {"config": {"asset": asset}}}}
            yield dg.RunRequest(job_name=catch_up.name, run_config=run_config, tags=run_tags)
        else:
            for partition in own:
                yield dg.RunRequest(
                    job_name=_job_name(asset), partition_key=partition.key, tags=run_tags
                )


def _partition_requests(
    instance: dg.DagsterInstance, survey: Survey, pipeline: Pipeline
) -> Iterator[dg.AddDynamicPartitionsRequest | dg.DeleteDynamicPartitionsRequest]:
    for recipe in pipeline.recipes:
        registered = set(instance.get_dynamic_partitions(partitions_name(recipe.asset)))
        keys = [partition.key for partition in survey.partitions(recipe.asset)]
        if new := [key for key in keys if key not in registered]:
            yield PARTITIONS[recipe.asset].build_add_request(new)
        unlisted = (Partition(recipe.asset, key) for key in sorted(registered.difference(keys)))
        if gone := [one.key for one in unlisted if survey.current(one) is None]:
            yield PARTITIONS[recipe.asset].build_delete_request(gone)


def _news(
    instance: dg.DagsterInstance, survey: Survey, seen: Sequence[Assessment], memory: Memory
) -> Iterator[dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation]:
    """Builds that this instance never saw, such as another account's, and changes of state."""
    updates = 0
    for found in seen:
        manifest, report, name = found.previous, Report.of(found), str(found.partition)
        built, state = manifest.materialization_id if manifest else "", _state_mark(found)
        told_built, told_state = memory.told.get(name, ("", ""))
        if (told_built, told_state) == (built, state) or updates >= _MOST_UPDATES:
            continue
        memory.told[name] = built, state
        updates += 1
        if manifest and (reported := _last_reported(instance, found.partition)) != built:
            yield materialization(survey, manifest, picture=updates <= _MOST_PICTURES)
            if reported is None:  # Dagster stores only one check of a partition without a run
                yield checks.check_evaluation(report)
        if state != told_state:
            shown = {"state": found.state, "why": "; ".join(found.reasons)}
            findings = (
                {"findings": checks.findings_table(report.findings)} if report.findings else {}
            )
            yield dg.AssetObservation(
                found.partition.asset, partition=found.partition.key, metadata=shown | findings
            )


def _state_mark(found: Assessment) -> str:
    """Empty for what needs no word: a fresh partition, or one whose first run is on its way."""
    quiet = found.state in ("fresh", "missing")
    return "" if quiet else digest(found.state, found.reasons)[:12]


def _last_reported(instance: dg.DagsterInstance, partition: Partition) -> object:
    wanted = dg.AssetRecordsFilter(dg.AssetKey(partition.asset), asset_partitions=[partition.key])
    for record in instance.fetch_materializations(wanted, limit=1).records:
        if record.asset_materialization and ID_KEY in record.asset_materialization.metadata:
            return record.asset_materialization.metadata[ID_KEY].value
    return None


def _summary(seen: Sequence[Assessment]) -> str:
    lines = [f"{sum(found.state == 'fresh' for found in seen)} fresh."]
    if arriving := [source for found in seen for source in found.waiting]:
        lines.append(f"{naming('Not yet complete and quiet', arriving)}.")
    others = [found for found in seen if found.state not in ("fresh", "waiting")]
    lines += [f"{one.partition} is {one.state}: {one.reasons[0]}" for one in others[:10]]
    return "\n".join(lines)
