"""edits.csv: the steps to keep of an episode, its task's text and its labels."""

import csv
import io
import re
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from robo_assets.catalog.episode_list import Change, EpisodeList, Line, Moves
from robo_assets.core.edit import Edit, range_problem
from robo_assets.core.home import Home

# Two columns, as a spreadsheet would take 5:40 for a time of day.
EDITS = EpisodeList("edits", ("keep_from", "keep_to", "task", "labels"), may_repeat=False)
_STEP = re.compile(r"([0-9]{1,12})(\.0+)?")
_LABEL = re.compile(r"\s*(\w[\w.-]*)\s*=\s*(.*?)\s*")


def read_edits(home: Home) -> dict[str, Edit]:
    """By the id that each line lists. Raises BadInput for a malformed file."""
    lines = EDITS.read(home.edits_file).items()
    edits = {listed: as_edit(home.edits_file, line) for listed, line in lines}
    return {listed: edit for listed, edit in edits.items() if str(edit)}


def add_edits(
    home: Home,
    edits: Mapping[str, Edit],
    moved: Moves,
    outdated: Container[str] = (),
    log: list[Change] | None = None,
) -> dict[str, Edit]:
    """Each adds to its episode's line. Gives the lines that were dropped as another recording's."""
    dropped = {}
    with EDITS.changing(home, home.edits_file, moved, log) as lines:
        for episode_id, new in edits.items():
            old = as_edit(home.edits_file, lines[episode_id]) if episode_id in lines else Edit()
            content = new.trajectory_hash or old.trajectory_hash
            if old.trajectory_hash not in (None, content) or episode_id in outdated:
                dropped[episode_id], old = old, Edit()
            ranged = old if new.keep_from is None else new
            ends = (ranged.keep_from, ranged.keep_to) if ranged.keep else (None, None)
            cells = ["" if end is None else str(end) for end in ends]
            cells.append((old.task if new.task is None else new.task) or "")
            cells.append(_as_cell(old.labels | new.labels))
            line = lines.get(episode_id, Line([]))
            lines[episode_id] = line._replace(cells=cells, trajectory_hash=content)
            if not any(cells):
                del lines[episode_id]
    return dropped


def remove_edits(
    home: Home, episode_ids: Iterable[str], moved: Moves, log: list[Change]
) -> list[str]:
    """Gives those that had one."""
    if not home.edits_file.exists():
        return []
    with EDITS.changing(home, home.edits_file, moved, log) as lines:
        return [episode_id for episode_id in episode_ids if lines.pop(episode_id, None)]


def parse_labels(typed: Iterable[str]) -> dict[str, str]:
    """Raises ValueError."""
    labels: dict[str, str] = {}
    for label in typed:
        if not (found := _LABEL.fullmatch(label)):
            raise ValueError(f"The label {label!r} is not KEY=VALUE, with a word as its key.")
        if labels.setdefault(found[1], found[2]) != found[2]:
            raise ValueError(f"The label {found[1]} has two values.")
    return labels


def as_edit(path: Path, line: Line) -> Edit:
    first, stop, task, labels = line.cells
    edit = Edit(task=task or None, trajectory_hash=line.trajectory_hash, line=line.number)
    try:
        if len(f"{task} {labels}".splitlines()) > 1:
            raise ValueError("A cell holds a line break.")
        typed = next(csv.reader([labels], delimiter=";", skipinitialspace=True))
        parsed = {k: v for k, v in parse_labels(filter(str.strip, typed)).items() if v}
        edit = replace(edit, keep_from=_step(first), keep_to=_step(stop), labels=parsed)
    except (ValueError, csv.Error) as cause:
        raise edit.refusal(path, str(cause)) from None
    if problem := range_problem(edit.keep, None):
        raise edit.refusal(path, problem)
    return edit


def _step(cell: str) -> int | None:
    if whole := _STEP.fullmatch(cell):
        return int(whole[1])
    if cell:
        raise ValueError(f"{cell!r:.60} is not a step. Steps are whole numbers from 0.")
    return None


def _as_cell(labels: Mapping[str, str]) -> str:
    text = io.StringIO()
    pairs = (f"{key}={value}" for key, value in sorted(labels.items()) if value)
    csv.writer(text, delimiter=";", lineterminator="").writerow(pairs)
    return text.getvalue()
