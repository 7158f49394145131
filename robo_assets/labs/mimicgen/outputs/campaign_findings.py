"""The workers that a selection lacks, and what else is odd about its campaign."""

from collections.abc import Sequence
from typing import Any

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import printable, some
from robo_assets.core.recipe import Parent
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import MERGED_FILE, TIMES_FILE, MimicGenScope
from robo_assets.labs.mimicgen.clock import times_file
from robo_assets.labs.mimicgen.records import SelectionMemory, WorkerMemory

_PROVISIONAL = "The selection is provisional."


def context(scope: MimicGenScope) -> dict[str, Any]:
    """What the findings depend on, beyond the workers that are built."""
    workers = campaign.find_workers(scope)
    if workers.problem:
        raise BadInput.of(workers.problem)
    groups = (workers.finished, workers.unfinished, workers.with_tmp, workers.unprefixed)
    return {
        "the list of workers": [list(map(printable, names)) for names in groups],
        TIMES_FILE: [finding.cause for finding in _about_times(scope, ())],
        "categories": sorted(scope.settings.categories),
    }


def awaited(scope: MimicGenScope, parents: Sequence[Parent]) -> list[Finding]:
    """A finding for each worker whose successes may yet come before those that are kept."""
    workers = campaign.find_workers(scope)
    findings = [
        warning(
            "worker_left_out",
            scope.raw / parent.name,
            f"This worker is left out. {parent.reason} {_PROVISIONAL}",
            "Mend and build it, or move its folder away.",
        )
        for parent in parents
        if parent.condition == "failed"
    ]
    emptied = {parent.name for parent in parents} - set(workers.with_tmp)
    findings += [
        warning(
            "worker_unfinished",
            campaign.run_folder(scope.raw, name),
            f"It has no {MERGED_FILE}: the worker is still running, or has crashed. {_PROVISIONAL}",
            "Wait for it. If it has crashed, merge its tmp/ with MimicGen's merge_all_hdf5, or "
            "move its folder away.",
        )
        for name in workers.unfinished
        if name not in emptied
    ]
    return findings


def remarks(
    scope: MimicGenScope,
    parents: Sequence[Parent],
    built: Sequence[WorkerMemory],
    selection: SelectionMemory,
) -> list[Finding]:
    findings = [
        warning(
            "worker_orphaned",
            scope.home.absolute(run.path),
            "It is gone or no longer among the workers, and its demos stay in the selection.",
            "Restore it, or run `robo-assets build --prune` to select without it.",
        )
        for parent in parents
        if parent.condition == "orphaned" and (run := selection.runs.get(parent.name))
    ]
    workers = campaign.find_workers(scope)
    if workers.unprefixed:
        cause = (
            f"Left out {some(workers.unprefixed)}: laid out like a worker, but not named "
            f"{' or '.join(f'{prefix}*' for prefix in scope.settings.worker_prefixes)}."
        )
        remedy = f"To take them in, add a prefix to `worker_prefixes` {under('mimicgen')}."
        findings.append(info("worker_not_prefixed", scope.raw, cause, remedy))
    sources = sorted({worker.dataset_path for worker in built if worker.dataset_path})
    if len(sources) > 1:
        findings.append(
            warning(
                "sources_differ",
                scope.raw,
                f"The workers' mg_config.json name {len(sources)} different source files, but "
                "every source demo is named from one.",
                "Unless they are copies, give each source a campaign of its own, as a variant.",
            )
        )
    prefixes = scope.settings.worker_prefixes
    names = [*workers.unfinished, *(parent.name for parent in parents)]
    targets = {campaign.target_of(name, prefixes) for name in names}
    for unknown in sorted(scope.settings.categories.keys() - targets):
        cause = f"`categories` names {unknown!r}, which is no worker's target."
        findings.append(info("category_unused", scope.raw, cause, did_you_mean(unknown, targets)))
    return findings + _about_times(scope, [parent.name for parent in parents])


def _about_times(scope: MimicGenScope, known: Sequence[str]) -> list[Finding]:
    try:
        times = times_file(scope)
    except BadInput:  # each finished worker fails with it
        return []
    workers = campaign.find_workers(scope)
    present = {*known, *workers.finished, *workers.unfinished, *workers.unprefixed}
    if not (absent := sorted(times.successes.keys() - present)):
        return times.findings
    cause = f"It records successes of {some(absent)}, but no such worker is here."
    return [*times.findings, info("worker_absent", scope.raw / TIMES_FILE, cause)]
