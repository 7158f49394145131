"""The Dagster instance that belongs to a home."""

import dagster as dg

from robo_assets.building.config import Config
from robo_assets.building.presence import dagster_folder, living_tokens
from robo_assets.defs import tags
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
UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
UNDER_WAY += [dg.DagsterRunStatus.CANCELING]


def open_instance(config: Config) -> dg.DagsterInstance:
    folder = dagster_folder(config)
    folder.mkdir(parents=True, exist_ok=True)
    with lock(config.home, "dagster"):  # two processes must not both create its tables
        if not (folder / "dagster.yaml").exists():
            (folder / "dagster.yaml").write_text(_SETTINGS)
        return dg.DagsterInstance.from_config(str(folder))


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
