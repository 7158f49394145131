"""Runs a plan's units on an engine, each after the feeds that it shares with others."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding, error
from robo_assets.core.manifest import UnitRecord
from robo_assets.core.plan import Feed, Unit
from robo_assets.engine import Engine, WorkerDied
from robo_assets.store.staging import Staging
from robo_assets.store.unit_calls import FeedCall, UnitCall, rejection, require_unchanged

_TRIES = 2  # of a call whose worker dies


class UnitRunner:
    """Keeps the engine busy without queueing everything, so that units finish in order."""

    def __init__(
        self, units: Sequence[Unit], staging: Staging, engine: Engine, advance: Callable[[], None]
    ) -> None:
        self._staging, self._engine, self._advance = staging, engine, advance
        self._records: dict[str, UnitRecord] = {}
        self._folders: dict[str, Path] = {}
        self._eaters: dict[Feed, list[Unit]] = {}
        self._fed: dict[Feed, Any] = {}
        self._deaths: dict[int, int] = {}
        self._queue: deque[Unit | Feed] = deque()
        for unit in units:
            for feed in unit.feeds:
                if feed not in self._eaters:
                    self._queue.append(feed)
                self._eaters.setdefault(feed, []).append(unit)
            if not unit.feeds:
                self._queue.append(unit)

    def run(self) -> dict[str, UnitRecord]:
        """Each unit's record, by key. Its files are in the staging folder."""
        running: dict[Future[Any], Unit | Feed] = {}
        try:
            while self._queue or running:
                while self._queue and len(running) <= self._engine.slots:
                    work = self._queue.popleft()
                    running[self._submit(work)] = work
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._collect(running.pop(future), future)
        except Exception:
            wait(running)  # none may still write once the lock is given up
            raise
        return self._records

    def _folder(self, unit: Unit) -> Path:
        if unit.key not in self._folders:
            self._folders[unit.key] = self._staging.new_folder()
        return self._folders[unit.key]

    def _submit(self, work: Unit | Feed) -> Future[Any]:
        call: Callable[[], Any]
        if isinstance(work, Feed):
            call = FeedCall(work.job, {unit.key: self._folder(unit) for unit in self._eaters[work]})
        else:
            fed = [self._fed[feed] for feed in work.feeds]
            marker = self._staging.marker(work.key)
            call = UnitCall(work.job, work.base, work.reads, self._folder(work), marker, fed)
        return self._engine.submit(call, memory_bytes=work.memory_bytes)

    def _collect(self, work: Unit | Feed, future: Future[Any]) -> None:
        try:
            value = future.result()
        except BadInput as bad:
            self._reject(work, bad.finding)
        except WorkerDied as death:
            self._mourn(work, death)
        else:
            if isinstance(work, Unit):
                self._finish(work, value)
                return
            self._fed[work] = value
            ready = [one for one in self._eaters[work] if all(f in self._fed for f in one.feeds)]
            self._queue.extendleft(reversed(ready))

    def _mourn(self, work: Unit | Feed, death: WorkerDied) -> None:
        path = work.path if isinstance(work, Feed) else work.base
        self._deaths[id(work)] = self._deaths.get(id(work), 0) + 1
        if self._deaths[id(work)] < _TRIES:
            if isinstance(work, Unit) and not work.feeds:
                del self._folders[work.key]  # start clean
            self._queue.appendleft(work)
        elif death.crashed:
            cause = f"Reading it crashed the decoder twice ({death.how})."
            self._reject(work, error("decoder_crash", path, cause, "Copy or encode it again."))
        else:
            raise TransientError(
                "worker_died",
                path,
                f"Each worker that took it on died ({death.how}).",
                "If memory ran out, use fewer workers. If it always dies here, replace or "
                "exclude this recording.",
            )

    def _reject(self, work: Unit | Feed, finding: Finding) -> None:
        for unit in self._eaters[work] if isinstance(work, Feed) else [work]:
            require_unchanged(unit.reads)
            if unit.key not in self._records:
                self._finish(unit, rejection(finding, unit.base))

    def _finish(self, unit: Unit, record: UnitRecord) -> None:
        self._records[unit.key] = record
        self._advance()
