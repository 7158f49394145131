"""The CSV files in which a lab keeps a line for each episode: fit for git and for a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from robo_assets.catalog.list_encoding import list_encoding
from robo_assets.core.errors import BadInput, RoboAssetsError, UsageError
from robo_assets.core.home import Home
from robo_assets.formats.tables import open_table
from robo_assets.formats.text import read_text
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock

Moves = Mapping[tuple[str, str | None], str]  # a line's present id, by its id and hash

_HASH = "trajectory_hash"
_CONFLICT = re.compile(r"(<{7}|={7}|>{7}|\|{7})( .*)?")
_FENCE = re.compile(r"(`{3,}|~{3,}) *\w*")  # of Markdown, where the file was pasted from a chat
_WORD = re.compile(r"[^\W_]+")
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class Line(NamedTuple):
    cells: Sequence[str]  # of the list's own columns, as they were typed
    trajectory_hash: str | None = None
    number: int = 0
    further: Mapping[str, str] = {}  # the cells of a lab's own columns

    @property
    def notes(self) -> dict[str, str]:
        """What a lab has written in its own columns."""
        cells = self.further.items()
        return {column: cell for column, cell in cells if cell and not _hash_column([column])}


class Change(NamedTuple):
    """Of one line. None stands for no line."""

    episode_id: str
    before: Line | None
    after: Line | None


@dataclass(frozen=True)
class EpisodeList:
    name: str
    columns: tuple[str, ...]  # after episode_id
    may_repeat: bool  # an episode's lines cannot contradict each other
    optional: tuple[
        str, ...
    ] = ()  # own columns after those, which a file gains with their first use

    def read(self, path: Path) -> dict[str, Line]:
        """By the id that each line lists. Raises BadInput for a malformed file."""
        return self._read(path)[2]

    @contextmanager
    def changing(
        self, home: Home, path: Path, moved: Moves, log: list[Change] | None = None
    ) -> Iterator[dict[str, Line]]:
        """Gives the lines to change, and then rewrites the file in sorted order.

        A lab's own columns and comment lines are kept. What was changed is added to `log`.
        """
        path = Path(os.path.realpath(path))  # it may be a link into a git checkout
        with lock(home, self.name):
            own, extra, lines = self._read(path)
            old_text = read_text(path, encoding=list_encoding(path)) if path.exists() else ""
            _require_nothing_lost(path, old_text, self._as_text(old_text, own, extra, lines))
            keys = {name: (name, line.trajectory_hash) for name, line in lines.items()}
            arriving = {moved[key]: lines.pop(name) for name, key in keys.items() if key in moved}
            for name in arriving.keys() & lines.keys():  # its episode is gone, but may come back
                line = lines.pop(name)
                lines[f"{name}~{(line.trajectory_hash or str(line.number))[:8]}"] = line
            lines |= arriving
            before = dict(lines)
            yield lines
            if not _hash_column(extra) and any(line.trajectory_hash for line in lines.values()):
                extra = [*extra, _HASH]
            write_atomically(
                path, self._as_text(old_text, own, extra, lines).encode(), keep_mode=True
            )
        if log is not None:
            pairs = (Change(name, before.get(name), lines.get(name)) for name in before | lines)
            log += [pair for pair in pairs if _said(pair.before) != _said(pair.after)]

    def undo(self, home: Home, path: Path, changes: Sequence[Change]) -> None:
        """All or nothing: a line that someone has changed since is not overwritten."""
        with self.changing(home, path, {}) as lines:
            for episode_id, before, after in changes:
                if _said(now := lines.pop(episode_id, None)) != _said(after):
                    raise UsageError(
                        f"{path}: The line of {episode_id} has been changed since, so nothing "
                        "was undone. Look at the episode, and decide again."
                    )
                if before:
                    lines[episode_id] = before._replace(further=(now or before).further)
                elif now and now.notes:
                    raise UsageError(
                        f"{path}: The line of {episode_id} has gained a note since, so nothing "
                        "was undone. Delete the line to undo it."
                    )

    def _as_text(
        self, old_text: str, own: list[str], extra: list[str], lines: Mapping[str, Line]
    ) -> str:
        written = {
            place: name
            for place, name in enumerate((*self.columns, *self.optional))
            if name in own or any(line.cells[place] for line in lines.values())
        }
        text = io.StringIO()
        comments = (line for line in old_text.splitlines() if line.startswith(("# ", '"# ')))
        text.writelines(f"{line}\n" for line in comments)
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["episode_id", *written.values(), *extra])
        hash_column = _hash_column(extra)
        for episode_id, line in sorted(lines.items(), key=lambda item: item[0]):
            others = {**line.further, hash_column: line.trajectory_hash or ""}
            cells = [spreadsheet_safe(line.cells[place]) for place in written]
            cells += [others.get(name, "") for name in extra]
            # Readers trim cells; the slash shields a folder name that ends in a space.
            writer.writerow([episode_id + "/" * episode_id[-1].isspace(), *cells])
        return text.getvalue()

    def _read(self, path: Path) -> tuple[list[str], list[str], dict[str, Line]]:
        """Those of the list's own columns that the file has, its further columns, and its lines."""
        if not os.path.lexists(path):
            return list(self.columns), [], {}
        columns, rule = ("episode_id", *self.columns), f"{self.name}_malformed"
        encoding = list_encoding(path)
        with open_table(
            path, columns, [], optional=self.optional, ragged="pad", encoding=encoding
        ) as table:
            own = table.columns[1:]
            extra = [name.strip() for name in table.other_columns if name.strip()]
        lines: dict[str, Line] = {}
        hash_column = _hash_column(extra)
        with open_table(
            path, ("episode_id", *own), [], optional=extra, ragged="pad", encoding=encoding
        ) as table:
            for number, (listed, *cells) in table:
                if _CONFLICT.fullmatch(listed):
                    cause = f"Line {number:,} is the marker of a merge conflict."
                    raise BadInput(rule, path, cause, "Finish the merge.")
                if _FENCE.fullmatch(listed) and not any(cells):
                    continue
                if not (episode_id := listed.rstrip("/")):
                    cause = f"Line {number:,} names no episode."
                    raise BadInput(rule, path, cause, "Mend or delete the line.")
                if episode_id in lines and not self.may_repeat:
                    cause = f"Lines {lines[episode_id].number:,} and {number:,} both name {listed}."
                    raise BadInput(rule, path, cause, "Join them into one.")
                further = dict(zip(extra, cells[len(own) :], strict=True))
                content = further.get(hash_column, "").lower() or None
                typed = dict(zip(own, map(_as_typed, cells), strict=False))
                own_cells = [typed.get(name, "") for name in (*self.columns, *self.optional)]
                lines[episode_id] = Line(own_cells, content, number, further)
        return own, extra, lines


def _said(line: Line | None) -> tuple[object, ...] | None:
    return line and (*line.cells, line.trajectory_hash)


def _hash_column(extra: list[str]) -> str:
    """As the file spells it; empty if it has none."""
    spelt = (name for name in extra if "_".join(_WORD.findall(name.casefold())) == _HASH)
    return next(spelt, "")


def _require_nothing_lost(path: Path, old_text: str, new_text: str) -> None:
    """The reader passes over some of what people type, and a rewrite would drop it."""
    other_headers = {"episodeid", "keepfrom", "keepto", "sep"}
    kept = {*other_headers, *_WORD.findall(new_text.casefold())}
    old_text = "\n".join(line for line in old_text.splitlines() if not _FENCE.fullmatch(line))
    if lost := [word for word in _WORD.findall(old_text.casefold()) if word not in kept]:
        raise RoboAssetsError(
            f"{path} was left as it is, since rewriting it would lose {lost[0]!r}. Start a title "
            "with '# ', give each column a name, and keep one line for each episode."
        )
