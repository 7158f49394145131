"""Giving a worker's merged demos the times that their files had."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from robo_assets.core.advice import under
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.labs.mimicgen.campaign import TIMES_FILE
from robo_assets.labs.mimicgen.clock import Doubt, WorkerTimes


class Paired(NamedTuple):
    times: list[float]
    pinned: dict[str, float]
    findings: list[Finding]


def pair(
    path: Path,
    demos: Sequence[str],
    recorded: WorkerTimes,
    merged_at: float,
    pinned: Mapping[str, float],
) -> Paired:
    """The merge keeps the order of time, so the n-th demo has the n-th name.

    A poller can miss the last names, which live only a moment. The merge bounds those from
    above. Its time is lost when the file is copied, so one that was `pinned` before stays.
    """
    epochs = recorded.epochs
    latest = max(epochs, default=0.0)
    padded = {demo: pinned.get(demo, merged_at) for demo in demos[len(epochs) :]}
    times = epochs[: len(demos)]
    for time in padded.values():
        times.append(latest := max(latest, time))

    findings = [_timezone_finding(path, recorded.doubt)] if recorded.doubt and demos else []
    counts = f"It has {counted(len(demos), 'demo')}, and {TIMES_FILE} has {len(epochs):,} for it."
    if padded:
        findings.append(
            warning(
                "times_padded",
                path,
                f"{counts} The last {len(padded):,} took the file's own time, or the last "
                "recorded one if that is later, and so may sort too late.",
                "Keep `robo-assets watch` running from before a campaign until after it.",
            )
        )
    if len(epochs) > len(demos):
        findings.append(
            warning(
                "times_uncertain",
                path,
                f"{counts} The demos took the earliest times, so some may sort too early.",
                "The merge skipped an unreadable episode, or the worker ran twice. Delete the "
                f"surplus names from {TIMES_FILE}; log.txt names what the merge skipped.",
            )
        )
    return Paired(times, padded, findings)


def _timezone_finding(path: Path, doubt: Doubt) -> Finding:
    if doubt == "offset_unknown":
        return warning(
            "timezone_unknown",
            path,
            f"The mtimes in {TIMES_FILE} do not show the workers' time zone, so their local "
            "times were read as UTC.",
            f"Set `timezone` {under('mimicgen')}.",
        )
    if doubt == "zone_contradicted":
        cause = f"`timezone` was used, but the mtimes in {TIMES_FILE} show another zone."
        return warning("timezone_contradicted", path, cause, "Check the setting, or remove it.")
    cause = (
        f"Some of its names in {TIMES_FILE} have no usable mtime. Each took the time zone of the "
        "nearest name that has."
    )
    return info("timezone_borrowed", path, cause)
