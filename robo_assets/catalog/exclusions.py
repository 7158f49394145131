"""The episodes that a lab has taken out of every dataset: a CSV file fit for git."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.formats.tables import open_table
from robo_assets.formats.text import read_text
from robo_assets.store.atomic_io import write_atomically
from robo_assets.store.locks import lock

_COLUMNS = ("episode_id", "reason")
_HASH = "trajectory_hash"
_CONFLICT = re.compile(r"(<{7}|={7}|>{7}|\|{7})( .*)?")
_WORD = re.compile(r"[^\W_]+")
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class Exclusion(NamedTuple):
    reason: str
    trajectory_hash: str | None = None  # of the episode when it was excluded


def read_exclusions(home: Home) -> dict[str, Exclusion]:
    """By the id that each line lists. Raises BadInput for a malformed file."""
    extra, rows = _read(home.exclusions_file)
    at = _hash_column(extra)
    return {
        episode_id: Exclusion(_as_typed(cells[0]), (cells[at].lower() or None) if at else None)
        for episode_id, cells in rows.items()
    }


def change_exclusions(
    home: Home,
    *,
    add: Mapping[str, Exclusion] | None = None,
    remove: Iterable[str] = (),
    moved: Mapping[tuple[str, str | None], str] | None = None,
) -> None:
    """Rewrites the file in sorted order. A lab's own columns and comment lines are kept.

    `moved` gives the present id of each line, by its id and hash, that has followed its episode.
    """
    path = Path(os.path.realpath(home.exclusions_file))  # it may be a link into a git checkout
    add, moved = add or {}, moved or {}
    with lock(home, "exclusions"):
        extra, rows = _read(path)
        old_text = read_text(path) if path.exists() else ""
        _require_nothing_lost(path, old_text, _as_text(old_text, extra, rows))
        if not _hash_column(extra) and any(line.trajectory_hash for line in add.values()):
            extra, rows = [*extra, _HASH], {name: [*cells, ""] for name, cells in rows.items()}
        at = _hash_column(extra)
        keys = {
            name: (name, (cells[at].lower() or None) if at else None)
            for name, cells in rows.items()
        }
        rows |= {moved[key]: rows.pop(name) for name, key in keys.items() if key in moved}
        for episode_id, line in add.items():
            cells = rows.setdefault(episode_id, [""] * (1 + len(extra)))
            cells[0] = spreadsheet_safe(" ".join(line.reason.split()))
            if at:
                cells[at] = line.trajectory_hash or ""
        for episode_id in remove:
            rows.pop(episode_id, None)
        write_atomically(path, _as_text(old_text, extra, rows).encode())


def _hash_column(extra: list[str]) -> int:
    """Its place among a row's cells; 0 if the file has none."""
    names = ["_".join(_WORD.findall(name.casefold())) for name in extra]
    return names.index(_HASH) + 1 if _HASH in names else 0


def _as_text(old_text: str, extra: list[str], rows: Mapping[str, list[str]]) -> str:
    text = io.StringIO()
    text.writelines(f"{line}\n" for line in old_text.splitlines() if line.startswith("# "))
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, *extra])
    for episode_id, cells in sorted(rows.items()):
        # Readers trim cells; the slash shields a folder name that ends in a space.
        writer.writerow([episode_id + "/" * episode_id[-1].isspace(), *cells])
    return text.getvalue()


def _require_nothing_lost(path: Path, old_text: str, new_text: str) -> None:
    """The reader passes over some of what people type, and a rewrite would drop it."""
    kept = {"episodeid", "sep", *_WORD.findall(new_text.casefold())}  # other forms of header
    if lost := [word for word in _WORD.findall(old_text.casefold()) if word not in kept]:
        raise RoboAssetsError(
            f"{path} was left as it is, since rewriting it would lose {lost[0]!r}. Start a title "
            "with '# ', give each column a name, and keep one line for each episode."
        )


def _read(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """The names of further columns, and each episode's reason and further cells."""
    if not os.path.lexists(path):
        return [], {}
    with open_table(path, _COLUMNS, [], ragged="pad") as table:
        extra = [name.strip() for name in table.other_columns if name.strip()]
    rows: dict[str, list[str]] = {}
    with open_table(path, _COLUMNS, [], optional=extra, ragged="pad") as table:
        for line, (episode_id, *cells) in table:
            if _CONFLICT.fullmatch(episode_id):
                cause = f"Line {line:,} is the marker of a merge conflict."
                raise BadInput("exclusions_malformed", path, cause, "Finish the merge.")
            if not episode_id.rstrip("/"):
                cause = f"Line {line:,} names no episode."
                raise BadInput("exclusions_malformed", path, cause, "Mend or delete the line.")
            rows[episode_id.rstrip("/")] = cells
    return extra, rows
