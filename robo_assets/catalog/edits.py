"""edits.csv: the steps to keep of an episode, its task's text, its labels and its subtasks."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from robo_assets.catalog import edit_cells
from robo_assets.catalog.episode_list import Change, EpisodeList, Line, Moves
from robo_assets.core.edit import Edit
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home

# Ranges take two columns, as a spreadsheet would take 5:40 for a time of day.
EDITS = EpisodeList(
    "edits", ("keep_from", "keep_to", "task", "labels"), may_repeat=False, optional=("subtasks",)
)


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
            merged = _merged(old, new)
            if problem := merged.problem(None):
                raise UsageError(
                    f"{episode_id}: {problem} Nothing was edited. To remove an earlier subtask, "
                    "give its range an empty text."
                )
            cells = _as_cells(merged)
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


def as_edit(path: Path, line: Line) -> Edit:
    keep_from, keep_to, task, labels, subtasks = line.cells
    edit = Edit(task=task or None, trajectory_hash=line.trajectory_hash, line=line.number)
    try:
        if len(f"{task} {labels} {subtasks}".splitlines()) > 1:
            raise ValueError("A cell holds a line break.")
        edit = replace(
            edit,
            kept=edit_cells.read_ranges(keep_from, keep_to),
            labels=edit_cells.read_labels(labels),
            subtasks=edit_cells.read_subtasks(subtasks),
        )
    except ValueError as cause:
        raise edit.refusal(path, str(cause)) from None
    if problem := edit.problem(None):
        raise edit.refusal(path, problem)
    return edit


def _as_cells(edit: Edit) -> list[str]:
    return [
        *edit_cells.range_cells(edit.kept if edit.ranges else ()),
        edit.task or "",
        edit_cells.labels_cell(edit.labels),
        edit_cells.subtasks_cell(edit.subtasks),
    ]


def _merged(old: Edit, new: Edit) -> Edit:
    subtasks = {subtask.part: subtask for subtask in (*old.subtasks, *new.subtasks)}
    return Edit(
        kept=new.kept or old.kept,
        task=old.task if new.task is None else new.task,
        labels=old.labels | new.labels,
        subtasks=tuple(sorted(subtask for subtask in subtasks.values() if subtask.text)),
    )
