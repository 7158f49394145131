"""Which raw files have finished arriving."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from robo_assets.core.inputs import InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.records.summaries import outline
from robo_assets.storage import stamp_of


@dataclass(frozen=True)
class Arrivals:
    settled: Sequence[InputFiles]
    waiting: Sequence[InputFiles] = ()
    blocks: bool = False  # the partition cannot be built without what is waiting
    stalled: Sequence[InputFiles] = ()  # those of `waiting` that are quiet, but incomplete


def sort_arrivals(
    sources: Sequence[InputFiles], previous: Manifest | None, quiet_before: float, *, whole: bool
) -> Arrivals:
    """A new source waits until it is complete and quiet, a known one until it is quiet.

    Count `quiet_before` back from before the listing. That may be minutes old by now, and does not
    show what has arrived since.
    """
    known = {record.id for record in outline(previous).inputs} if previous else set()
    left_out = previous.left_out if previous else {}
    settled: list[InputFiles] = []
    waiting: list[InputFiles] = []
    stalled: list[InputFiles] = []
    for source in sources:
        is_quiet = _last_change(source) <= quiet_before
        if is_quiet and (source.complete or source.id in known):
            settled.append(source)
        else:
            waiting.append(source)
            if is_quiet:
                stalled.append(source)
    needed = any(
        whole or source.supporting or (source.id in known and source.id not in left_out)
        for source in waiting
    )
    nothing_else = all(source.supporting for source in settled)
    return Arrivals(settled, waiting, bool(waiting) and (needed or nothing_else), stalled)


def _last_change(source: InputFiles) -> float:
    """By ctime, which a copy that keeps old mtimes cannot set back."""
    latest = 0.0
    folders = {os.path.dirname(path) for path in source.files if path != str(source.path)}
    inside = (folder for folder in folders if folder.startswith(str(source.path)))
    for path in (str(source.path), *inside, *source.files):
        with suppress(OSError):
            latest = max(latest, stamp_of(path).ctime_ns / 1e9)
    return latest
