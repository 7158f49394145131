"""The Dagster runs of `build`, `convert` and `demo`: one for each asset that has work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import dagster as dg

from robo_assets.config.loading import Config
from robo_assets.core.home import HOME_VARIABLE
from robo_assets.definitions import defs
from robo_assets.defs import tags
from robo_assets.defs.asset_run import PartitionsFailed
from robo_assets.defs.assets import JOBS
from robo_assets.defs.instance import fail_dead_runs, open_instance
from robo_assets.defs.partitions import add_partitions, nominal_key
from robo_assets.defs.resources import CommandBuild
from robo_assets.defs.retention import delete_some_old_runs
from robo_assets.defs.status_sync import sync_status
from robo_assets.execution.scheduler import Build
from robo_assets.planning.inventory import PIPELINE_OF, Partition

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class CommandRuns:
    config: Config
    instance: dg.DagsterInstance
    run_tags: Mapping[str, str]

    def materialize(self, build: Build, first: Partition) -> None:
        """Runs an asset on a build that has begun. What stops the build is raised again."""
        add_partitions(self.instance, first.asset, build.inventory.partitions(first.asset))
        with suppress(PartitionsFailed):  # the build's statuses tell of them
            job = defs.resolve_job_def(JOBS[first.asset].name)
            resources = {"robo_home": CommandBuild(build)}
            self.execute(job, resources=resources, partition_key=nominal_key(first))

    def execute(self, job: dg.JobDefinition, **options: Any) -> dg.ExecuteInProcessResult:
        try:
            return job.execute_in_process(_QUIET, self.instance, tags=self.run_tags, **options)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None

    def sync_status(self, build: Build) -> None:
        assets = {
            other: None
            for asset in build.assets
            for other in self.config.affected_assets(PIPELINE_OF[asset])
        }
        sync_status(self.instance, self.config, list(assets), known=build.statuses)


@contextmanager
def command_runs(config: Config, command: str, token: str) -> Iterator[CommandRuns]:
    os.environ[HOME_VARIABLE] = str(config.home.root)  # where the IO managers look, as under `ui`
    with open_instance(config) as instance:
        fail_dead_runs(instance, config)
        delete_some_old_runs(instance, config)
        yield CommandRuns(config, instance, {tags.COMMAND: command, tags.TOKEN: token})
