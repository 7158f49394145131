"""Runs a plan's units on an engine, each after the steps that it shares with others."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robo_assets.build.engine import GROWTH_SECONDS, Engine, EngineUnusable, TimedOut, WorkerDied
from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import error
from robo_assets.core.manifest import UnitRecord
from robo_assets.core.plan import SharedStep, Unit
from robo_assets.core.uris import is_remote
from robo_assets.records import atomic_io
from robo_assets.records.staging import Staging
from robo_assets.records.unit_calls import (
    RemoteCall,
    SharedStepCall,
    StartedBefore,
    UnitCall,
    Unshared,
    rejection,
    require_unchanged,
)
from robo_assets.records.unit_timeouts import time_limit_seconds, timeout_finding, with_timeout
from robo_assets.storage import remote_versions

_MAX_ATTEMPTS = 2  # of a call whose worker dies or hangs


@dataclass(eq=False)
class _UnitAttempt:
    """One attempt at a unit. A death ends it: the folder is half written, or even still in use."""

    unit: Unit
    folder: Path | None = None
    shared_results: dict[SharedStep, Any] = field(
        default_factory=dict
    )  # each one's value, or its BadInput
    abandoned: bool = False
    being_written: bool = False
    waiting_steps: list["_Step"] = field(
        default_factory=list
    )  # shared steps that wait for their turn


@dataclass(eq=False)
class _Step:
    work: Unit | SharedStep
    attempts: list[_UnitAttempt]  # those that it writes for

    @property
    def path(self) -> Path:
        return self.work.path if isinstance(self.work, SharedStep) else self.work.base

    def drop_abandoned(self) -> None:
        self.attempts = [attempt for attempt in self.attempts if not attempt.abandoned]


class UnitRunner:
    """Keeps the engine busy without queueing everything, so that units finish in order."""

    def __init__(
        self,
        units: Sequence[Unit],
        staging: Staging,
        engine: Engine,
        advance: Callable[[], None],
        timeout_seconds: float,
    ) -> None:
        self._staging, self._engine, self._advance = staging, engine, advance
        self._timeout_seconds = timeout_seconds
        self._remote = engine.spans_hosts
        self._records: dict[str, UnitRecord] = {}
        self._deaths: Counter[tuple[int, str]] = Counter()
        self._queue = deque(_steps(units))

    def run(self) -> dict[str, UnitRecord]:
        """Each unit's record, by key. Its files are in the staging folder."""
        running: dict[Future[Any], _Step] = {}
        try:
            while self._queue or running:
                while self._queue and len(running) < 2 * self._engine.slots:
                    step = self._queue.popleft()
                    step.drop_abandoned()
                    if step.attempts and self._take_turn(step):
                        running[self._submit(step)] = step
                for future in wait(running, GROWTH_SECONDS, FIRST_COMPLETED).done:
                    self._collect(running.pop(future), future)
        except Exception:
            wait(running)  # none may still write once the lock is given up
            for future, step in running.items():
                with suppress(Exception):  # the first failure is the one to report
                    self._collect(step, future)
            raise
        return self._records

    def _take_turn(self, step: _Step) -> bool:
        """Hosts that write to one file at once can undo each other's bytes: NFS caches pages."""
        if not self._remote:
            return True
        if busy := next((attempt for attempt in step.attempts if attempt.being_written), None):
            busy.waiting_steps.append(step)
            return False
        for attempt in step.attempts:
            attempt.being_written = True
        return True

    def _end_turn(self, step: _Step) -> None:
        for attempt in step.attempts:
            self._queue.extendleft(reversed(attempt.waiting_steps))
            attempt.being_written, attempt.waiting_steps = False, []

    def _folder(self, attempt: _UnitAttempt) -> Path:
        attempt.folder = attempt.folder or self._staging.new_folder()
        return attempt.folder

    def _submit(self, step: _Step) -> Future[Any]:
        work, first = step.work, step.attempts[0]
        call: Callable[[], Any]
        versions = remote_versions(file for one in step.attempts for file in one.unit.reads)
        if isinstance(work, SharedStep):
            folders = {attempt.unit.key: self._folder(attempt) for attempt in step.attempts}
            call = SharedStepCall(work.job, folders, versions)
        else:
            shared_results = [
                first.shared_results[shared_step] for shared_step in work.shared_steps
            ]
            folder = self._folder(first)
            call = UnitCall(
                work.job, work.base, work.reads, folder, shared_results, self._remote, versions
            )
        if self._remote:
            call = RemoteCall(call, self._staging.new_path(), first.unit.reads)
        return self._engine.submit(
            call, memory_bytes=work.memory_bytes, limit_seconds=self._limit_seconds(step)
        )

    def _limit_seconds(self, step: _Step) -> float:
        return max(
            time_limit_seconds(attempt.unit, self._timeout_seconds) for attempt in step.attempts
        )

    def _collect(self, step: _Step, future: Future[Any]) -> None:
        self._end_turn(step)
        step.drop_abandoned()
        if not step.attempts:
            return
        if future.exception():  # a file that changes can break a reader in any way
            for attempt in step.attempts:
                require_unchanged(attempt.unit.reads)
        try:
            self._deliver(step, future.result())
        except BadInput as bad:
            self._deliver(step, bad)
        except WorkerDied as death:
            self._handle_worker_death(step, death)
        except TimedOut:
            self._handle_timeout(step)
        except StartedBefore:
            self._handle_worker_death(step, WorkerDied("Dask lost it", crashed=False))
        except Unshared as cause:
            raise EngineUnusable.unshared(*cause.args) from None

    def _deliver(self, step: _Step, value: Any) -> None:
        if isinstance(step.work, Unit):
            self._finish(step.work, value)
            return
        for attempt in reversed(step.attempts):
            attempt.shared_results[step.work] = value
            if not all(
                shared_step in attempt.shared_results for shared_step in attempt.unit.shared_steps
            ):
                continue
            # In the unit's own order, so that the reason never depends on which came first.
            shared_results = (
                attempt.shared_results[shared_step] for shared_step in attempt.unit.shared_steps
            )
            if bad := next((bad for bad in shared_results if isinstance(bad, BadInput)), None):
                self._finish(attempt.unit, bad)
            else:
                self._queue.appendleft(_Step(attempt.unit, [attempt]))

    def _start_over(self, step: _Step, kind_of_death: str) -> bool:
        """Queues its units anew, unless it has ended this way too often."""
        self._deaths[id(step.work), kind_of_death] += 1
        if self._deaths[id(step.work), kind_of_death] >= _MAX_ATTEMPTS:
            return False
        for attempt in step.attempts:
            attempt.abandoned = True
        self._queue.extendleft(reversed(_steps([attempt.unit for attempt in step.attempts])))
        return True

    def _handle_timeout(self, step: _Step) -> None:
        if self._start_over(step, "timed out"):
            return
        finding = timeout_finding(step.path, self._limit_seconds(step), self._timeout_seconds)
        if is_remote(step.path):  # the network may be at fault, which must cost no episode
            raise TransientError.of(finding)
        self._deliver(step, BadInput.of(finding))

    def _handle_worker_death(self, step: _Step, death: WorkerDied) -> None:
        if self._start_over(step, "crashed" if death.crashed else "killed"):
            return
        if death.crashed:
            cause = f"Reading it crashed the decoder twice ({death.how})."
            finding = error("decoder_crash", step.path, cause, "Copy or encode it again.")
            self._deliver(step, BadInput.of(finding))
        else:
            raise TransientError(
                "worker_died",
                step.path,
                f"Each worker that took it on died ({death.how}).",
                "If memory ran out, use fewer workers. If it always dies here, replace or "
                "exclude this recording.",
            )

    def _finish(self, unit: Unit, result: UnitRecord | BadInput) -> None:
        record = rejection(result.finding, unit.base) if isinstance(result, BadInput) else result
        for file in () if self._remote else record.files.values():
            atomic_io.sync(Path(file.path))
        if not record.rejected:
            self._staging.mark_finished(unit.key, record)
        self._records[unit.key] = with_timeout(record, self._timeout_seconds)
        self._advance()


def _steps(units: Sequence[Unit]) -> list[_Step]:
    """What can start at once for a new attempt at each unit."""
    steps: list[_Step] = []
    by_shared_step: dict[SharedStep, _Step] = {}
    for attempt in map(_UnitAttempt, units):
        for shared_step in dict.fromkeys(attempt.unit.shared_steps):
            if shared_step not in by_shared_step:
                by_shared_step[shared_step] = _Step(shared_step, [])
                steps.append(by_shared_step[shared_step])
            by_shared_step[shared_step].attempts.append(attempt)
        if not attempt.unit.shared_steps:
            steps.append(_Step(attempt.unit, [attempt]))
    return steps
