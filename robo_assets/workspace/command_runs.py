"""The Dagster runs of `build`, `convert` and `demo`: one for each asset that has work."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import dagster as dg

from robo_assets.build.execution.scheduler import Build
from robo_assets.build.planning.inventory import PIPELINE_OF, Inventory, Partition
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.config.loading import Config
from robo_assets.core.home import HOME_VARIABLE
from robo_assets.definitions import defs
from robo_assets.defs import tags
from robo_assets.defs.assets import JOBS
from robo_assets.defs.failures import PartitionsFailed
from robo_assets.defs.instance import fail_dead_runs, open_instance
from robo_assets.defs.partitions import add_partitions
from robo_assets.defs.resources import CommandBuild, CommandStatuses
from robo_assets.defs.retention import delete_some_old_runs
from robo_assets.defs.status_check import check_status, look, unreported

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
            self.execute(job, resources=resources, partition_key=first.key)

    def execute(self, job: dg.JobDefinition, **options: Any) -> dg.ExecuteInProcessResult:
        try:
            return job.execute_in_process(_QUIET, self.instance, tags=self.run_tags, **options)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None

    def check_after(self, build: Build) -> None:
        assets = {
            other: None
            for asset in build.assets
            for other in self.config.affected_assets(PIPELINE_OF[asset])
        }
        self.check(list(assets), build.statuses)

    def check(self, assets: Sequence[str] = (), known: Sequence[PartitionStatus] = ()) -> None:
        """Runs the checks of `assets` (all, if empty), unless Dagster already shows their state."""
        found = look(self.instance, Inventory(self.config), assets, known).statuses
        if unreported(self.instance, found):
            job = defs.resolve_job_def(check_status.name)
            self.execute(job, resources={"robo_home": CommandStatuses(self.config, assets, found)})


@contextmanager
def command_runs(config: Config, command: str, token: str) -> Iterator[CommandRuns]:
    with _as_default_home(config), open_instance(config) as instance:
        fail_dead_runs(instance, config)
        delete_some_old_runs(instance, config)
        yield CommandRuns(config, instance, {tags.COMMAND: command, tags.TOKEN: token})


@contextmanager
def _as_default_home(config: Config) -> Iterator[None]:
    """The IO managers look there, as under `ui`. A Python program gets its own default back."""
    before = os.environ.get(HOME_VARIABLE)
    os.environ[HOME_VARIABLE] = str(config.home.root)
    try:
        yield
    finally:
        if before is None:
            del os.environ[HOME_VARIABLE]
        else:
            os.environ[HOME_VARIABLE] = before
