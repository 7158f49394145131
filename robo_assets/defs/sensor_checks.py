"""When a sensor launches `check_status`: once for each situation that Dagster does not show."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import groupby

import dagster as dg

from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.sensor_scan import Cursor, Scan
from robo_assets.build.planning.staleness import NOT_READ_YET, Assessment
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.core.digest import digest
from robo_assets.defs import tags
from robo_assets.defs.events import ShownAsset
from robo_assets.defs.instance import find_runs
from robo_assets.defs.reported import Reported, status_hash
from robo_assets.defs.status_check import check_status


def check_request(
    instance: dg.DagsterInstance, result: Scan, cursor: Cursor, assets: Sequence[str]
) -> dg.RunRequest | None:
    """Updates `cursor`. There is one check at a time, so that its outcome is known."""
    if cursor.check_id:
        runs = find_runs(instance, dg.RunsFilter(tags={tags.CHECK_ID: cursor.check_id}))
        if not all(run.is_finished for run in runs):
            return None
        _forget_what_was_not_checked(cursor, runs[0] if runs else None)
    if not _has_news(instance, result, cursor):
        return None
    cursor.check_id = uuid.uuid4().hex
    return dg.RunRequest(
        job_name=check_status.name,
        run_config={"ops": {"check_partitions": {"config": {"assets": list(assets)}}}},
        tags={tags.AUTOMATIC: "true", tags.CHECK_ID: cursor.check_id},
    )


def _forget_what_was_not_checked(cursor: Cursor, run: dg.DagsterRun | None) -> None:
    """The run may have been cancelled, or have left some partitions to a build that was running."""
    cursor.check_id = ""
    if run is None or not run.is_success:
        cursor.checked.clear()
        return
    passed_over = run.tags.get(tags.PASSED_OVER, "").split()
    for name in list(cursor.checked):
        if name.partition("/")[0] in passed_over:
            del cursor.checked[name]


def _has_news(instance: dg.DagsterInstance, result: Scan, cursor: Cursor) -> bool:
    """Whether Dagster shows something else than the scan saw, and no run has looked into that.

    A sensor passes over a stalled copy, for which `status` calls all that stands on it stale. There
    the two differ for good, so the checks run once for each situation.
    """
    has_news = False
    for asset, of_asset in groupby(_settled(result), lambda one: one.partition.asset):
        shown = ShownAsset(instance, asset)
        stalled = [cursor.stalled.get(above) for above in PartitionSelection([asset]).needed()]
        for status in map(PartitionStatus.of, of_asset):
            name, key = str(status.partition), status.partition.key
            if not (shown.differs_from(status) or any(stalled)):
                cursor.checked.pop(name, None)
                continue
            runs = shown.reported.get(key, Reported()).failed_in, shown.run_that_left_checks(key)
            situation = digest(status_hash(status), stalled, shown.lacks_build(status), runs)
            has_news |= cursor.checked.get(name) != situation
            cursor.checked[name] = situation
    return has_news


def _settled(result: Scan) -> Iterator[Assessment]:
    """Leaves out what a run is about to change, and what cannot be judged until it is quiet."""
    due = set(result.due)
    for assessment in result.seen:
        if assessment.partition in due or (assessment.follows_upstream and (due or result.is_busy)):
            continue
        is_arriving = len(assessment.waiting) > len(assessment.stalled)
        if not is_arriving and NOT_READ_YET not in assessment.reasons:
            yield assessment
