"""Keeps Dagster's history of runs from growing for ever. The catalog keeps that of the builds."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import dagster as dg

from robo_assets.build.planning.garbage import Garbage
from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import Config
from robo_assets.core.old_names import present_name
from robo_assets.defs import tags
from robo_assets.defs.dagster_internals import backfill_states
from robo_assets.defs.instance import assets_of
from robo_assets.defs.reported import read_reported
from robo_assets.pipelines import PIPELINES
from robo_assets.records.atomic_io import remove_tree
from robo_assets.records.disk_space import files_below
from robo_assets.records.home_copies import is_originals_folder
from robo_assets.records.locks import Busy, give_up, lock

_RUNS_AT_ONCE = 20  # a build or a tick must not wait long
_AUTOMATIC_RUNS_KEPT = 200  # without `keep_runs`
_MARKS = "robo-assets/marks"  # on the runs that 1.1.0 stored to colour partitions
_OUR_ASSETS = {*RECIPES, *(f"raw/{pipeline.source}" for pipeline in PIPELINES)}


def delete_some_old_runs(instance: dg.DagsterInstance, config: Config) -> None:
    for garbage in old_runs(instance, config, limit=_RUNS_AT_ONCE):
        garbage.remove()


def old_runs(
    instance: dg.DagsterInstance, config: Config, limit: int | None = None
) -> Iterator[Garbage]:
    """Under a lock, and not at all while another process deletes them."""
    folder = config.dagster_folder
    if is_originals_folder(config.home, folder):
        return
    with suppress(Busy), lock(config.home, "retention", give_up):
        run_ids = list(islice(_old_run_ids(instance, config), limit))
        paths = (path for run_id in run_ids for path in _files_of_run(folder, run_id))
        files = [file for path in paths for file in files_below(path)]
        yield Garbage("old Dagster runs", files, partial(_delete, instance, folder, run_ids))


def _old_run_ids(instance: dg.DagsterInstance, config: Config) -> Iterator[str]:
    """Ours before the last `keep_runs`, but for those that give the UI a colour or a check."""
    keep = config.general.keep_runs
    kept = instance.get_run_records(limit=keep or _AUTOMATIC_RUNS_KEPT)
    if len(kept) < (keep or _AUTOMATIC_RUNS_KEPT) or any(backfill_states(instance).values()):
        return
    wanted = dg.RunsFilter(tags=None if keep else {tags.AUTOMATIC: "true"})
    reported = (read_reported(config.dagster_folder, asset).values() for asset in RECIPES)
    in_use = {run_id for of_asset in reported for last in of_asset for run_id in last.run_ids}
    for record in reversed(instance.get_run_records(wanted, cursor=kept[-1].dagster_run.run_id)):
        run = record.dagster_run
        # Re-execute is a click, and copies the tags of a sensor's run.
        may_go = run.is_finished and _is_ours(run) and (keep or not run.parent_run_id)
        if may_go and run.run_id not in in_use:
            yield run.run_id


def _is_ours(run: dg.DagsterRun) -> bool:
    """Users' own assets and jobs may be judged by their runs alone."""
    if assets := assets_of(run):
        return set(map(present_name, assets)) <= _OUR_ASSETS
    return tags.CHECKS in run.tags or _MARKS in run.tags


def _files_of_run(dagster_folder: Path, run_id: str) -> list[Path]:
    """Its logs and its own database of events, which outlast `delete_run`."""
    events = (dagster_folder / f"history/runs/{run_id}.db{end}" for end in ("", "-wal", "-shm"))
    return [dagster_folder / "storage" / run_id, *events]


def _delete(instance: dg.DagsterInstance, dagster_folder: Path, run_ids: list[str]) -> None:
    for run_id in run_ids:
        instance.delete_run(run_id)
        for path in _files_of_run(dagster_folder, run_id):
            if path.is_dir():
                remove_tree(path)
            else:
                path.unlink(missing_ok=True)
