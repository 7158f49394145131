"""The page's latest decisions, kept so that each can be undone after a reload or a restart.

review/history/<nanoseconds>-<random>.json    among the records; the name is the entry's token
"""

import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.catalog.decisions import Decision
from robo_assets.catalog.edits import EDITS
from robo_assets.catalog.episode_list import Change
from robo_assets.catalog.exclusions import EXCLUSIONS
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.review.seen import Seen

KEPT = 1000
PAGE = 50
_NAMED = 5  # of an entry's episodes


class Entry(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    made_at: datetime
    done: str  # in the page's words, such as "Trimmed to 5:40"
    is_edit: bool  # else it changed the exclusions
    changes: list[Change]
    before: dict[str, Seen]  # its episodes, by id
    is_undone: bool = False


class History:
    """Those who change it hold the decisions' lock."""

    def __init__(self, home: Home) -> None:
        self._home, self._folder = home, home.records / "review" / "history"

    def add(self, decision: Decision, before: dict[str, Seen], done: str) -> str:
        """Gives the entry's token."""
        entry = Entry(
            made_at=datetime.now(UTC),
            done=done,
            is_edit=decision.episode_list is EDITS,
            changes=[
                one
                for one in decision.changes
                if one.episode_id in before or not _is_only_hashed(one)
            ],
            before=before,
        )
        token = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        write_atomically(self._folder / f"{token}.json", msgspec.json.encode(entry))
        for path in self._newest_first()[KEPT:]:
            path.unlink()
        return token

    def entry(self, token: str) -> Entry:
        return _read(self._path(token))

    def undo(self, token: str, entry: Entry) -> None:
        if entry.is_undone:
            raise UsageError("That decision has been undone already.")
        self._require_latest(token, entry)
        home = self._home
        if entry.is_edit:
            EDITS.undo(home, home.edits_file, entry.changes)
        else:
            EXCLUSIONS.undo(home, home.exclusions_file, entry.changes)
        write_atomically(self._path(token), msgspec.json.encode(replace(entry, is_undone=True)))

    def page(self, number: int) -> dict[str, Any]:
        paths = self._newest_first()
        shown = paths[max(0, number - 1) * PAGE :][:PAGE]
        return {"count": len(paths), "page_size": PAGE, "entries": list(map(_described, shown))}

    def _require_latest(self, token: str, entry: Entry) -> None:
        """The line alone cannot tell, as a later decision may have given it the same value."""
        own = {change.episode_id for change in entry.changes}
        for path in self._newest_first():
            if path.stem == token:
                return
            later = _read(path)
            if later.is_undone or later.is_edit != entry.is_edit:
                continue
            if shared := sorted(own.intersection(change.episode_id for change in later.changes)):
                raise UsageError(
                    f"The line of {shared[0]} has been changed since, by the decision "
                    f"“{later.done}”, so nothing was undone. Undo that one first."
                )

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.json"), reverse=True)

    def _path(self, token: str) -> Path:
        for path in self._newest_first():
            if path.stem == token:
                return path
        raise UsageError(
            f"That decision is not among the last {KEPT:,}, so it cannot be undone here. Open its "
            "episode, and decide again."
        )


def _read(path: Path) -> Entry:
    remedy = "Delete it. Its decision stays, and can then no longer be undone from the history."
    return manifests.read(path, Entry, if_damaged=remedy)


def _is_only_hashed(change: Change) -> bool:
    """Any decision gives a hash to the lines that were typed without one."""
    return bool(change.before and change.after and [*change.before.cells] == [*change.after.cells])


def _described(path: Path) -> dict[str, Any]:
    entry = _read(path)
    ids = sorted(one.episode_id for one in entry.changes if one.episode_id in entry.before)
    return {
        "token": path.stem,
        "made_at": entry.made_at,
        "done": entry.done,
        "count": len(ids),
        "episode_ids": ids[:_NAMED],
        "is_undone": entry.is_undone,
    }
