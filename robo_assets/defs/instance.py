"""The Dagster instance that belongs to a home."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dagster as dg
from sqlalchemy.exc import DatabaseError

from robo_assets.build.planning.inventory import Partition
from robo_assets.config.loading import Config
from robo_assets.core.errors import RoboAssetsError
from robo_assets.defs import tags
from robo_assets.defs.dagster_internals import report_run_failed
from robo_assets.defs.event_storage import pooled_connections
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.liveness import living_tokens
from robo_assets.records.locks import lock
from robo_assets.storage.regular_files import read_regular

_SETTINGS = b"""\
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
      success: 30
      failure: 7
python_logs:
  python_log_level: INFO  # else each run prints all of its events
"""
# Capturing a command's output takes four more processes, which print tracebacks at Ctrl-C.
_NO_LOG_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_UNDER_WAY += [dg.DagsterRunStatus.CANCELING]


@contextmanager
def open_instance(config: Config) -> Iterator[dg.DagsterInstance]:
    try:
        with _instance(config) as instance, pooled_connections(instance):
            yield instance
    except (sqlite3.DatabaseError, DatabaseError) as cause:
        raise RoboAssetsError(
            f"{config.dagster_folder}: Dagster cannot use its state here "
            f"({getattr(cause, 'orig', cause)}). Free some space, or point `dagster_home` at a "
            "local disk. Deleting the folder loses only the UI's history of runs."
        ) from None


def _instance(config: Config) -> dg.DagsterInstance:
    folder = config.dagster_folder
    if "?" in str(folder):  # Dagster puts it in a URL, and would write to what stands before that
        raise RoboAssetsError(
            f"{folder}: Dagster cannot keep its state in a path that has a question mark. "
            "Rename that folder, or point `dagster_home` elsewhere."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with lock(config.home, "dagster"):  # two processes must not both create its tables
        settings = folder / "dagster.yaml"
        written = read_regular(settings) if settings.exists() else b""
        if written != _SETTINGS and _SETTINGS.startswith(written):  # ours, of an earlier release
            write_atomically(settings, _SETTINGS)
        return dg.DagsterInstance.local_temp(str(folder), overrides=_NO_LOG_CAPTURE)


def find_runs(instance: dg.DagsterInstance, wanted: dg.RunsFilter) -> list[dg.DagsterRun]:
    """`get_runs` does the same, but is not part of Dagster's public API."""
    return [record.dagster_run for record in instance.get_run_records(wanted)]


def fail_dead_runs(instance: dg.DagsterInstance, config: Config, *, of_ui: bool = False) -> None:
    """A killed process leaves its run "started" for ever, where it takes a place in the queue.

    `of_ui`: no UI is running, so the runs that one launched are dead too.
    """
    runs = find_runs(instance, dg.RunsFilter(statuses=_UNDER_WAY))
    living = living_tokens(config.home)
    for run in runs:
        token = not run.parent_run_id and run.tags.get(tags.TOKEN)  # Re-execute copies the tags
        dead = token not in living if token else of_ui
        # It may have ended in good order since it was listed.
        if dead and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            report_run_failed(instance, now, "Its process ended before the run did.")


def assets_of(run: dg.DagsterRun) -> set[str]:
    """Those that it was launched to build."""
    assets = {key.to_user_string() for key in run.asset_selection or ()}
    return assets | ({run.tags[tags.ASSET]} if tags.ASSET in run.tags else set())


def partitions_under_way(
    instance: dg.DagsterInstance, *, but: str | None = None
) -> Callable[[Partition], bool]:
    """Ask before looking at the home: a run that ends in between has then left its manifest."""
    statuses = [*_UNDER_WAY, dg.DagsterRunStatus.QUEUED]
    taken: set[tuple[str, str | None]] = set()
    for run in find_runs(instance, dg.RunsFilter(statuses=statuses)):
        if run.run_id == but:
            continue
        if asset := run.tags.get(tags.ASSET):  # it may build more partitions than it names
            taken.add((asset, None))
        key = run.tags.get(tags.PARTITION)
        taken |= {(selected.to_user_string(), key) for selected in run.asset_selection or ()}
    return lambda partition: (
        not taken.isdisjoint([(partition.asset, partition.key), (partition.asset, None)])
    )
