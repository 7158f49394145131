"""Worker processes on this machine.

Each thread here owns one process and gives it one call at a time, so a crash names its call and
spares the others. No library's pool will do: in loky 3.7 one crash fails every running call and
there is no time limit, and pebble 5.2 counts time under Ctrl-Z towards its limit. Both leave a
busy worker running when the build is killed, and neither has a memory budget.
"""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from pathlib import Path
from typing import TypeVar

from robo_assets.build.engine import TimedOut, WorkerDied
from robo_assets.build.engine.resource_limits import usable_cores, usable_memory_bytes
from robo_assets.core.errors import Cancelled

T = TypeVar("T")

_IDLE_WORKER_BYTES = 200 << 20
_LIFETIME_SECONDS = 45.0
_MEMORY_SHARE = 0.8
_TICK_SECONDS = 0.25
_FAULTS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL}
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class _Worker:
    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "robo_assets.build.engine.worker",
                str(theirs.fileno()),
                str(os.getpid()),
            ],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,  # Ctrl-C reaches the build alone, which then ends its workers
        )
        theirs.close()
        self._started = time.monotonic()

    def end_if_old(self) -> None:
        """FFmpeg's bindings keep a few kB for each file, which a large collection adds up."""
        if time.monotonic() - self._started > _LIFETIME_SECONDS:
            self.process.kill()
            self.process.wait()

    def call(self, call: Callable[[], T], limit_seconds: float) -> T:
        try:
            self._pipe.send(call)
            self._await_answer(limit_seconds)
            value: T
            value, raised = self._pipe.recv()
        except (EOFError, ConnectionError):
            status = self.process.wait()
            names = {-number: number.name for number in signal.Signals}
            how = names.get(status, f"exit status {status}")
            raise WorkerDied(how, crashed=-status in _FAULTS) from None
        if raised:
            raise raised
        return value

    def _await_answer(self, limit_seconds: float) -> None:
        """Counts ticks and reads no clock, so hours under Ctrl-Z or asleep cost one tick."""
        while not self._pipe.poll(_TICK_SECONDS):
            limit_seconds -= _TICK_SECONDS
            if limit_seconds <= 0:
                self.process.kill()  # no handler in the worker could get out of C code
                self.process.wait()
                raise TimedOut


class LocalEngine:
    spans_hosts = False

    def __init__(self, workers: int | None = None, memory_bytes: int | None = None) -> None:
        usable_bytes = memory_bytes or usable_memory_bytes()
        self._free_bytes = self._budget_bytes = int(usable_bytes * _MEMORY_SHARE)
        self.slots = workers or max(1, min(usable_cores(), self._free_bytes // _IDLE_WORKER_BYTES))
        self._threads = ThreadPoolExecutor(self.slots, thread_name_prefix="worker")
        self._state = threading.Condition()
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._closed = False

    def require_access(self, folder: Path, raw: Path) -> None:
        """Local workers see what this process sees."""

    def submit(
        self, call: Callable[[], T], *, memory_bytes: int = 0, limit_seconds: float = math.inf
    ) -> Future[T]:
        with self._state:
            if self._closed:
                raise Cancelled
            memory_bytes = min(memory_bytes, self._budget_bytes)
            return self._threads.submit(self._run, call, memory_bytes, limit_seconds)

    def _run(self, call: Callable[[], T], memory_bytes: int, limit_seconds: float) -> T:
        with self._state:
            self._state.wait_for(lambda: self._closed or memory_bytes <= self._free_bytes)
            if self._closed:
                raise Cancelled
            # One that died while idle must not count against the next call.
            self._idle = [worker for worker in self._idle if worker.process.poll() is None]
            if not self._idle:
                self._workers = [
                    worker for worker in self._workers if worker.process.returncode is None
                ]
                self._workers.append(_Worker())
                self._idle.append(self._workers[-1])
            worker = self._idle.pop()
            self._free_bytes -= memory_bytes
        try:
            return worker.call(call, limit_seconds)
        finally:
            worker.end_if_old()
            with self._state:
                self._free_bytes += memory_bytes
                self._idle.append(worker)
                self._state.notify_all()

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._state.notify_all()
        for worker in self._workers:
            worker.process.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.process.wait()
