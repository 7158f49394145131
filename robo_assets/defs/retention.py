"""Keeps Dagster's history of runs from growing for ever. The catalog keeps that of the builds."""

from pathlib import Path

import dagster as dg

from robo_assets.defs import dagster_internals, tags
from robo_assets.planning.garbage import Garbage
from robo_assets.planning.inventory import RECIPES
from robo_assets.store.atomic_io import remove_tree
from robo_assets.store.disk_space import files_below

MARKING_JOB_PREFIX = "mark_"
_RUNS_AT_ONCE = 20  # a build or a tick must not wait long


def delete_some_old_runs(instance: dg.DagsterInstance, keep: int) -> None:
    old_runs(instance, keep, limit=_RUNS_AT_ONCE).remove()


def old_runs(instance: dg.DagsterInstance, keep: int, limit: int | None = None) -> Garbage:
    """Ours before the last `keep`, but for those from which the UI takes a colour or a check."""
    run_ids = list(instance.get_run_ids())[keep:]
    old: list[str] = []
    if run_ids and not dagster_internals.backfill_under_way(instance):
        in_use = dagster_internals.runs_with_latest_events(instance)
        for run_id in reversed(run_ids):
            run = None if run_id in in_use else instance.get_run_by_id(run_id)
            if run and run.is_finished and _is_ours(run):
                old.append(run_id)
            if len(old) == limit:
                break

    def remove() -> None:
        for run_id in old:
            dagster_internals.delete_run(instance, run_id)
            for path in dagster_internals.files_of_run(instance, run_id):
                remove_tree(path) if path.is_dir() else path.unlink(missing_ok=True)

    paths: list[Path] = [
        path for one in old for path in dagster_internals.files_of_run(instance, one)
    ]
    return Garbage(
        "old Dagster runs", [file for path in paths for file in files_below(path)], remove
    )


def _is_ours(run: dg.DagsterRun) -> bool:
    """Users' own assets and jobs may be judged by their runs alone."""
    assets = {key.to_user_string() for key in run.asset_selection or ()}
    if assets:
        return all(asset in RECIPES or asset.startswith("raw/") for asset in assets)
    return tags.ASSET in run.tags or run.job_name.startswith(MARKING_JOB_PREFIX)
