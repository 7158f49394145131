"""Where an output or one frame of it came from, or what became of an episode."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from robo_assets.catalog import open_catalog
from robo_assets.catalog.findings import untraced_snapshots
from robo_assets.catalog.queries import Answer
from robo_assets.catalog.snapshot_records import lineage
from robo_assets.catalog.why import chain, doubt, find_output, origins
from robo_assets.catalog.why_episode import as_lines, as_rows, episode_statuses
from robo_assets.catalog.why_episode_frame import episode_frame_origins, find_dataset
from robo_assets.catalog.why_frame import frame_origins
from robo_assets.catalog.why_messages import with_stamps
from robo_assets.core.errors import WrongArguments
from robo_assets.core.home import Home
from robo_assets.sets.index import INDEX_FILE
from robo_assets.sets.settings import VALIDATION_SUFFIX

_INDEX_NOTE = (
    "This counts every frame of the set. A loader skips each episode's end and the other "
    'split, so trace one of its samples with dataset.source(sample["index"]).'
)


class Traced(NamedTuple):
    answer: Answer | None = None  # None where it is told in `lines`
    lines: Sequence[str] = ()
    note: str = ""


def trace(
    folder: Path | None,
    file: str,
    episode: int | None,
    frame: int | None,
    stream: str | None,
    *,
    in_words: bool,
    warn: Callable[[str], object],
) -> Traced:
    """`folder` is the home's, if it was named. A frame is always told in rows."""
    if episode is not None and frame is None:
        frame = 0
    if episode is None and frame is not None and os.path.isfile(Path(file, "meta/info.json")):
        raise WrongArguments(f"{file} is a whole dataset. Add --episode E.")
    if stream is not None and frame is None:
        raise WrongArguments("--stream needs --frame.")
    folder = folder or snapshot_around(Path(file))
    if folder is None and episode is not None:  # else it may be meant as another home's raw data
        folder = _home_around(Path(file))
    home = Home.find_to_read(folder)
    with open_catalog(home) as catalog:
        output = (find_output if episode is None else find_dataset)(catalog, home, file)
        if output is None:
            if frame is not None:
                raise WrongArguments(
                    f"{file} is raw data, and --frame counts an output's frames. "
                    "Ask without it to see the outputs."
                )
            for problem in untraced_snapshots(catalog).values():
                warn(problem.message)
            found = episode_statuses(catalog, home, file)
            return Traced(lines=list(as_lines(found))) if in_words else Traced(as_rows(found))
        if note := doubt(home, output):
            warn(note)
        if episode is not None and frame is not None:
            rows = episode_frame_origins(catalog, home, output, episode, frame, stream)
            return Traced(with_stamps(home, rows))
        if frame is not None:
            rows = frame_origins(catalog, home, output, frame, stream)
            is_index = output.output_path.endswith(f"/{INDEX_FILE}")
            return Traced(with_stamps(home, rows), note=_INDEX_NOTE if is_index else "")
        if in_words:
            return Traced(lines=list(chain(catalog, output)))
        return Traced(origins(catalog, output))


def _home_around(file: Path) -> Path | None:
    """The folder of an `export` is a home too, also to the held-out share beside it."""
    path = Path(os.path.abspath(file))
    above = (path, *path.parents) if os.path.lexists(path) else ()
    roots = (
        Path(str(folder).removesuffix(end)) for folder in above for end in ("", VALIDATION_SUFFIX)
    )
    return next((root for root in roots if Home(root).records.is_dir()), None)


def snapshot_around(file: Path) -> Path | None:
    """The snapshot that holds a file, or its home, which also knows what was built since."""
    above = file.absolute().parents if os.path.lexists(file) else ()
    snapshot = next((folder for folder in above if Home(folder).is_snapshot), None)
    if (
        snapshot
        and Home(around := snapshot.parent.parent).exists
        and Home(around).snapshots == snapshot.parent
    ):
        return around
    return snapshot if snapshot and any(lineage(snapshot)) else None  # 1.0.0 kept none in it
