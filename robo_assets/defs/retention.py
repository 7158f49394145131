"""Keeps Dagster's history of runs from growing for ever. The catalog keeps that of the builds."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import dagster as dg

from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import Config
from robo_assets.defs import dagster_internals, tags
from robo_assets.pipelines import PIPELINES
from robo_assets.planning.garbage import Garbage
from robo_assets.store.atomic_io import remove_tree
from robo_assets.store.disk_space import files_below
from robo_assets.store.home_copies import is_originals_folder
from robo_assets.store.locks import Busy, give_up, lock

_RUNS_AT_ONCE = 20  # a build or a tick must not wait long
_AUTOMATIC_RUNS_KEPT = 200  # without `keep_runs`
_OUR_ASSETS = {*RECIPES, *(f"raw/{pipeline.source}" for pipeline in PIPELINES)}


def delete_some_old_runs(instance: dg.DagsterInstance, config: Config) -> None:
    for garbage in old_runs(instance, config, limit=_RUNS_AT_ONCE):
        garbage.remove()


def old_runs(
    instance: dg.DagsterInstance, config: Config, limit: int | None = None
) -> Iterator[Garbage]:
    """Under a lock, and not at all while another process deletes them."""
    if is_originals_folder(config.home, config.dagster_folder):
        return
    with suppress(Busy), lock(config.home, "retention", give_up):
        run_ids = list(islice(_old_run_ids(instance, config.general.keep_runs), limit))
        paths = (path for one in run_ids for path in dagster_internals.files_of_run(instance, one))
        files = [file for path in paths for file in files_below(path)]
        yield Garbage("old Dagster runs", files, partial(_delete, instance, run_ids))


def _old_run_ids(instance: dg.DagsterInstance, keep: int | None) -> Iterator[str]:
    """Ours before the last `keep`, but for those from which the UI takes a colour or a check."""
    run_ids = list(instance.get_run_ids())[keep or _AUTOMATIC_RUNS_KEPT :]
    if run_ids and keep is None:
        automatic = _automatic_run_ids(instance)
        run_ids = [run_id for run_id in run_ids if run_id in automatic]
    if run_ids and not dagster_internals.backfill_under_way(instance):
        in_use = dagster_internals.runs_with_latest_events(instance)
        for run_id in reversed(run_ids):
            run = None if run_id in in_use else instance.get_run_by_id(run_id)
            # Re-execute is a click, and copies the tags of a sensor's run.
            if run and run.is_finished and _is_ours(run) and (keep or not run.parent_run_id):
                yield run_id


def _automatic_run_ids(instance: dg.DagsterInstance) -> set[str]:
    """Those that our sensors launched, and those that only set a colour."""
    return {
        run_id
        for tag, values in instance.get_run_tags([tags.AUTOMATIC, tags.MARKS])
        for run_id in instance.get_run_ids(dg.RunsFilter(tags={tag: list(values)}))
    }


def _is_ours(run: dg.DagsterRun) -> bool:
    """Users' own assets and jobs may be judged by their runs alone."""
    if assets := {key.to_user_string() for key in run.asset_selection or ()}:
        return assets <= _OUR_ASSETS
    return tags.ASSET in run.tags or tags.MARKS in run.tags


def _delete(instance: dg.DagsterInstance, run_ids: list[str]) -> None:
    for run_id in run_ids:
        dagster_internals.delete_run(instance, run_id)
        for path in dagster_internals.files_of_run(instance, run_id):
            if path.is_dir():
                remove_tree(path)
            else:
                path.unlink(missing_ok=True)
