"""The Dagster instance that belongs to a home."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from sqlalchemy.exc import DatabaseError

from robo_assets.building.config import Config
from robo_assets.building.presence import dagster_folder, living_tokens
from robo_assets.core.errors import RoboAssetsError
from robo_assets.defs import tags
from robo_assets.store.durable import write_atomically
from robo_assets.store.locks import lock

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 3  # each run uses every core
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""
# Capturing a command's output takes four more processes, which print tracebacks at Ctrl-C.
_NO_LOG_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
UNDER_WAY += [dg.DagsterRunStatus.CANCELING]


@contextmanager
def open_instance(config: Config) -> Iterator[dg.DagsterInstance]:
    try:
        with _instance(config) as instance:
            yield instance
    except (sqlite3.DatabaseError, DatabaseError) as cause:
        raise RoboAssetsError(
            f"{dagster_folder(config)}: Dagster cannot use its state here "
            f"({getattr(cause, 'orig', cause)}). Free some space, or point `dagster_home` at a "
            "local disk. Deleting the folder loses only the UI's history of runs."
        ) from None


def _instance(config: Config) -> dg.DagsterInstance:
    folder = dagster_folder(config)
    folder.mkdir(parents=True, exist_ok=True)
    with lock(config.home, "dagster"):  # two processes must not both create its tables
        if not (folder / "dagster.yaml").exists():
            write_atomically(folder / "dagster.yaml", _SETTINGS.encode())
        return dg.DagsterInstance.local_temp(str(folder), overrides=_NO_LOG_CAPTURE)


def fail_dead_runs(instance: dg.DagsterInstance, config: Config, *, of_ui: bool = False) -> None:
    """A killed process leaves its run "started" for ever, where it takes a place in the queue.

    `of_ui`: no UI is running, so the runs that one launched are dead too.
    """
    runs = instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY))
    living = living_tokens(config.home)
    for run in runs:
        token = run.tags.get(tags.TOKEN)
        dead = token not in living if token else of_ui
        # It may have ended in good order since it was listed.
        if dead and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(now, "Its process ended before the run did.")
