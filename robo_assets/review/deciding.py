"""The page's decisions, and taking them back."""

from typing import Any, Literal

from duckdb import DuckDBPyConnection
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.catalog.decisions import (
    Decision,
    edit_episodes,
    exclude_episodes,
    in_turn,
    include_episodes,
    typed_edit,
)
from robo_assets.core.edit import Edit, Subtask
from robo_assets.core.errors import UsageError
from robo_assets.core.names import counted
from robo_assets.review.history import History
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.opening import failure_note
from robo_assets.review.seen import Seen, as_now, require_parts_seen, require_same_recordings

_NAMED = 3  # of the episodes of which a decision overwrote something


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["exclude", "include", "edit"]
    episode_ids: list[str]
    reason: str = ""
    keep: list[tuple[int, int | None]] = []  # all of the episode's ranges
    task: str | None = None
    labels: list[str] = []
    subtasks: list[Subtask] = []  # those that change; one without a text is removed
    seen: dict[str, Seen] = {}  # by episode id
    done: str = "Decided"  # what the history calls it


class Decisions:
    def __init__(self, catalog: LiveCatalog) -> None:
        self._catalog, self._home = catalog, catalog.home
        self.history = History(catalog.home)

    def make(self, request: Request) -> dict[str, Any]:
        with in_turn(self._home), self._catalog.cursor() as catalog:
            now = as_now(catalog, request.episode_ids)
            if gone := sorted(set(request.episode_ids) - now.keys()):
                raise UsageError(
                    f"There is no episode {gone[0]}, so nothing changed. Reload the page."
                )
            require_same_recordings(now, request.seen)
            decision = self._write(catalog, request, now)
            token = self._remember(decision, now, request.done)
        # Of a single episode, the page showed what an edit or an inclusion overwrites.
        if len(now) > 1 or request.kind == "exclude":
            decision.warnings += _overwritten(decision)
        changed = sum(change.episode_id in now for change in decision.changes)
        return {"undo": token, "count": changed, "warnings": decision.warnings}

    def undo(self, token: str) -> None:
        with in_turn(self._home), self._catalog.cursor() as catalog:
            entry = self.history.entry(token)
            require_same_recordings(as_now(catalog, entry.before), entry.before)
            self.history.undo(token, entry)

    def _remember(self, decision: Decision, before: dict[str, Seen], done: str) -> str | None:
        """The decision is saved by now, so a failure here must not say that it is not."""
        try:
            return self.history.add(decision, before, done) if decision.changes else None
        except OSError as cause:
            decision.warnings.append(f"It cannot be undone here. {failure_note(self._home, cause)}")
            return None

    def _write(
        self, catalog: DuckDBPyConnection, request: Request, now: dict[str, Seen]
    ) -> Decision:
        ids = sorted(now)
        excluded = [name for name in ids if now[name].exclusion is not None]
        if request.kind == "include":
            require_parts_seen(now, request.seen, {"exclusion": None})
            return include_episodes(catalog, self._home, excluded)
        if request.kind == "edit":
            keep = [slice(*ends) for ends in request.keep]
            subtasks = [(subtask.steps, subtask.text) for subtask in request.subtasks]
            typed = typed_edit(keep, request.task, request.labels, subtasks)
            written = _parts_written(replace(typed.edit, subtasks=tuple(request.subtasks)))
            require_parts_seen(now, request.seen, written)
            return edit_episodes(catalog, self._home, ids, typed)
        if not request.reason.strip():
            raise UsageError("The reason is blank. Say why, for whoever reads it next year.")
        new = [name for name in ids if now[name].exclusion is None]
        decision = exclude_episodes(catalog, self._home, new, request.reason)
        if excluded:
            warning = f"Excluded already, and left with their reasons: {len(excluded):,}."
            decision.warnings.append(warning)
        return decision


def _parts_written(edit: Edit) -> dict[str, str | None]:
    """None stands for one that it takes back."""
    parts = [f"label {key}" for key in edit.labels]
    parts += [subtask.part for subtask in edit.subtasks]
    if edit.kept:
        parts.append("keep")
    if edit.task is not None:
        parts.append("task")
    return {part: edit.parts.get(part) for part in parts}


def _overwritten(decision: Decision) -> list[str]:
    if not (sentences := decision.overwritten()):
        return []
    if others := len(sentences[_NAMED:]):
        sentences[_NAMED:] = [f"Likewise for {counted(others, 'more episode')}."]
    return [" ".join([*sentences, "Undo brings that back."])]
