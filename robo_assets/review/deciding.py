"""The page's decisions, and taking them back."""

import threading
import uuid
from typing import Any, Literal

from cachetools import LRUCache
from duckdb import DuckDBPyConnection
from msgspec import Struct

from robo_assets.catalog.decisions import (
    Decision,
    edit_episodes,
    exclude_episodes,
    include_episodes,
    typed_edit,
)
from robo_assets.catalog.queries import ask, listed
from robo_assets.core.edit import Edit, range_problem
from robo_assets.core.errors import UsageError
from robo_assets.core.names import counted
from robo_assets.review.details import decided
from robo_assets.review.live_catalog import LiveCatalog

_UNDOABLE = 1000


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["exclude", "include", "edit"]
    episode_ids: list[str]
    reason: str = ""
    keep: tuple[int, int | None] | None = None
    task: str | None = None
    labels: list[str] = []
    content: dict[str, str | None] = {}  # the content hash of each that the page showed
    seen: dict[str, Any] = {}  # of a single episode: what the page showed of what it overwrites


class Decisions:
    def __init__(self, catalog: LiveCatalog) -> None:
        self._catalog, self._home = catalog, catalog.home
        self._made: LRUCache[str, Decision] = LRUCache(_UNDOABLE)
        self._turn = threading.Lock()

    def make(self, request: Request) -> dict[str, Any]:
        with self._turn, self._catalog.cursor() as catalog:
            _require_as_seen(catalog, request)
            decision = self._write(catalog, request)
            self._made[token := uuid.uuid4().hex] = decision
        return {"undo": token, "count": len(decision.episode_ids), "warnings": decision.warnings}

    def undo(self, token: str) -> None:
        with self._turn:
            if (decision := self._made.get(token)) is None:
                raise UsageError(
                    "That decision was made before `robo-assets review` was last started, so it "
                    "cannot be undone here. Open its episode, and decide again."
                )
            decision.undo(self._home)
            del self._made[token]

    def _write(self, catalog: DuckDBPyConnection, request: Request) -> Decision:
        query = f"SELECT episode_id, status FROM episodes WHERE episode_id IN {listed('ids')}"
        statuses = dict(ask(catalog, query, ids=request.episode_ids).rows)
        if gone := sorted(set(request.episode_ids) - statuses.keys()):
            raise UsageError(f"There is no episode {gone[0]}, so nothing changed. Reload the page.")
        ids = sorted(statuses)
        if request.kind == "include":
            return include_episodes(catalog, self._home, ids)
        if request.kind == "edit":
            keep = slice(*request.keep) if request.keep else None
            if (
                problem := "Steps count from 0."
                if keep and keep.start < 0
                else range_problem(keep, None)
            ):
                raise UsageError(problem)
            edit = typed_edit(keep, request.task, request.labels)
            replaced = 0 if request.seen else _count_replaced(catalog, ids, edit)
            decision = edit_episodes(catalog, self._home, ids, edit)
            if replaced:
                decision.warnings.append(
                    f"It replaced an earlier wording or label of {counted(replaced, 'episode')}. "
                    "Undo brings that back."
                )
            return decision
        if not request.reason.strip():
            raise UsageError("The reason is blank. Say why, for whoever reads it next year.")
        new = [name for name in ids if statuses[name] != "excluded"]
        decision = exclude_episodes(catalog, self._home, new, request.reason)
        if already := len(ids) - len(new):
            decision.warnings.append(f"Excluded already, and left with their reasons: {already:,}.")
        return decision


def _count_replaced(catalog: DuckDBPyConnection, episode_ids: list[str], edit: Edit) -> int:
    query = f"SELECT task, labels FROM edits WHERE episode_id IN {listed('ids')}"
    return sum(
        (task is not None and edit.task not in (None, task))
        or any(labels.get(key, value) != value for key, value in edit.labels.items())
        for task, labels in ask(catalog, query, ids=episode_ids).rows
    )


def _require_as_seen(catalog: DuckDBPyConnection, request: Request) -> None:
    query = f"SELECT episode_id, content_hash FROM episodes WHERE episode_id IN {listed('ids')}"
    for episode_id, content in ask(catalog, query, ids=list(request.content)).rows:
        if content != request.content[episode_id]:
            raise UsageError(
                f"{episode_id} is no longer the recording that this page showed, so nothing was "
                "saved. Reload the page, and decide again."
            )
    for episode_id in request.episode_ids[:1] if request.seen else ():
        now = decided(catalog, episode_id)
        now |= {f"label {key}": value for key, value in now["labels"].items()}
        if any(now.get(name) != value for name, value in request.seen.items()):
            raise UsageError(
                f"{episode_id} was changed elsewhere meanwhile, so this was not saved. "
                "Look at it as it is now, and decide again."
            )
