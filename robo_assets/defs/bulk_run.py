"""Many partitions in one Dagster run: a run each would cost more than most of their builds."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from robo_assets.building.bulk import BulkBuild
from robo_assets.building.survey import Partition
from robo_assets.defs import checks, tags
from robo_assets.defs.metadata import materialization
from robo_assets.defs.partitions import partitions_name

_MOST_PICTURES = 50  # of one asset in one run; each may cost a decode


def bulk_events(context: dg.OpExecutionContext, build: BulkBuild) -> Iterator[Any]:
    """Lets `build` publish under this run, and tells Dagster of each partition as it ends."""
    build.open_run(context.run_id)
    built: Counter[str] = Counter()
    registered: set[Partition] = set()
    removed: set[Partition] = set()
    failures = []
    for report in build.results():
        partition = report.partition
        if report.outcome == "removed":
            removed.add(partition)
            context.instance.delete_dynamic_partition(
                partitions_name(partition.asset), partition.key
            )
        if not report.attempted or report.outcome == "removed":
            continue
        if partition not in registered:  # all of the asset's at once: each call is a transaction
            known = {partition, *build.survey.partitions(partition.asset)} - removed
            keys = sorted(one.key for one in known)
            context.instance.add_dynamic_partitions(partitions_name(partition.asset), keys)
            registered |= known
        if report.outcome == "built" and report.manifest:
            built[partition.asset] += 1
            picture = built[partition.asset] <= _MOST_PICTURES
            yield materialization(build.survey, report.manifest, picture=picture)
        elif report.outcome == "failed":
            failures.append(f"{partition}: {report.reasons[0]}")
        yield checks.check_evaluation(report)
    if failures:
        raise dg.Failure("\n".join(failures), allow_retries=False)
    yield dg.Output(None)


def run_command(instance: dg.DagsterInstance, build: BulkBuild, command: str, token: str) -> None:
    """Records `build` as a run in this process. What stops the build is raised again."""
    stopped: list[BaseException] = []

    @dg.op(name="build_partitions", out=dg.Out(dg.Nothing))
    def partitions(context: dg.OpExecutionContext) -> Iterator[Any]:
        try:
            yield from bulk_events(context, build)
        except dg.Failure:
            raise  # the reports tell of it
        except BaseException as cause:
            stopped.append(cause)
            raise

    @dg.job(name="build")
    def job() -> None:
        partitions()

    job.execute_in_process(
        instance=instance,
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        tags={tags.COMMAND: command, tags.TOKEN: token},
        raise_on_error=False,
    )
    if stopped and not isinstance(stopped[0], dg.DagsterExecutionInterruptedError):
        raise stopped[0]
    if not build.is_complete:
        raise KeyboardInterrupt
