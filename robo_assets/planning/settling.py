"""Which raw files have finished arriving, and which have gone."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from robo_assets.core.errors import TransientError
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import InputFiles
from robo_assets.core.listing import unreadable
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import counted


@dataclass(frozen=True)
class Arrivals:
    settled: Sequence[InputFiles]
    waiting: Sequence[InputFiles] = ()
    blocks: bool = False  # the partition cannot be built without what is waiting


def sort_arrivals(
    sources: Sequence[InputFiles], previous: Manifest | None, settle_seconds: float, *, whole: bool
) -> Arrivals:
    """A new source waits until it is complete and quiet, a known one until it is quiet."""
    known = {record.id for record in previous.inputs} if previous else set()
    left_out = (
        {episode.episode_id for episode in previous.episodes if episode.status != "ok"}
        if previous
        else ()
    )
    quiet_before = time.time() - settle_seconds
    settled: list[InputFiles] = []
    waiting: list[InputFiles] = []
    for source in sources:
        ready = (source.complete or source.id in known) and _last_change(source) <= quiet_before
        (settled if ready else waiting).append(source)
    needed = any(
        whole or source.supporting or (source.id in known and source.id not in left_out)
        for source in waiting
    )
    nothing_else = all(source.supporting for source in settled)
    return Arrivals(settled, waiting, bool(waiting) and (needed or nothing_else))


def _last_change(source: InputFiles) -> float:
    """By ctime, which a copy that keeps old mtimes cannot set back."""
    latest = 0.0
    folders = {os.path.dirname(path) for path in source.files if path != str(source.path)}
    inside = (folder for folder in folders if folder.startswith(str(source.path)))
    for path in (str(source.path), *inside, *source.files):
        with suppress(OSError):
            latest = max(latest, os.stat(path).st_ctime)
    return latest


def all_gone(sources: Sequence[InputFiles], previous: Manifest) -> bool:
    supporting = {source.id for source in sources if source.supporting}
    had_files = any(record.files for record in previous.inputs if record.id not in supporting)
    return had_files and not any(source.files for source in sources if not source.supporting)


def denied(home: Home, previous: Manifest) -> Finding | None:
    """Recordings that this account may not look at only seem to be gone."""
    for path, _, _ in (record.files[0] for record in previous.inputs if record.files):
        try:
            os.stat(home.absolute(path))
        except PermissionError as cause:
            return unreadable(home.absolute(path), cause)
        except OSError:
            continue
    return None


def refuse_lost_mount(sources: Sequence[InputFiles], previous: Manifest | None) -> None:
    """A deleted episode leaves nothing behind; a lost mount leaves its folder or its link."""
    had_files = {record.id for record in previous.inputs if record.files} if previous else set()
    emptied = [
        source
        for source in sources
        if source.id in had_files and not source.files and not source.supporting
    ]
    if emptied:
        more = f" So has {counted(len(emptied) - 1, 'other')}." if len(emptied) > 1 else ""
        raise TransientError(
            "input_unreachable",
            emptied[0].path,
            f"It has become empty or unreachable, as after a lost mount.{more}",
            "The last output stays. Bring the files back, remove what is left, or use --prune.",
        )
