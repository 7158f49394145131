"""Runs calls on an existing Dask cluster that shares this machine's files.

All talk with the cluster happens on one event loop in a thread of its own, so that closing the
engine, or a fault of the cluster, ends every wait at once.
"""

import asyncio
import logging
import math
import os
import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from robo_assets.build.engine import GROWTH_SECONDS, EngineUnusable, WorkerDied, dask_worker
from robo_assets.core.errors import Cancelled

T = TypeVar("T")
_Reply = tuple[str, dict[str, str], Any]  # the worker, its versions, and the answer if they match

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2


def _worker_task() -> Callable[..., _Reply]:
    """Nested, so Dask sends its code: it runs whatever robo-assets a worker has, or none."""

    def worker_task(
        expected: dict[str, str], name: str, *arguments: Any, dask_worker: Any = None
    ) -> Any:
        from distributed import get_worker

        worker = dask_worker or get_worker()
        try:
            from robo_assets.build.engine import dask_worker as installed
        except ImportError as cause:
            return worker.address, {"robo-assets": f"none that works ({cause})"}, None
        worker_versions = installed.versions()
        answer = (
            getattr(installed, name)(worker, *arguments) if worker_versions == expected else None
        )
        return worker.address, worker_versions, answer

    return worker_task


class DaskEngine:
    spans_hosts = True

    def __init__(self, address: str, note: Callable[[str], object] = lambda text: None) -> None:
        self.slots = 1
        self._address, self._note = address, note
        self._umask = os.umask(0o077)
        os.umask(self._umask)
        self._worker_task = _worker_task()
        self._state = threading.Lock()
        self._open: set[Future[Any]] = set()
        self._ended: Exception | None = None
        self._checks: dict[tuple[int, Path], Future[None]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None
        self._connected, self._closing = asyncio.Event(), asyncio.Event()
        self._client: Any = None
        self._checking = threading.Lock()

    def require_access(self, folder: Path, raw: Path) -> None:
        """Asks the workers that are there now, once for each disk and raw folder."""
        key = folder.stat().st_dev, raw
        with self._checking:
            if key not in self._checks:
                with tempfile.TemporaryDirectory(
                    dir=folder, ignore_cleanup_errors=True
                ) as probe_folder:
                    os.chmod(probe_folder, 0o777 & ~self._umask)
                    self._checks[key] = self._start(
                        self._check(probe_folder, _entry_of(raw, folder))
                    )
                    self._checks[key].result()
        self._checks[key].result()

    def submit(
        self, call: Callable[[], T], *, memory_bytes: int = 0, limit_seconds: float = math.inf
    ) -> Future[T]:
        return self._start(self._run(pickle.dumps(call), memory_bytes, limit_seconds))

    def close(self) -> None:
        self._end(Cancelled())
        if self._loop and self._thread:
            with suppress(RuntimeError):  # closed already
                self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(_CLOSE_SECONDS + 1)

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        future: Future[T] = Future()
        with self._state:
            if self._ended:
                work.close()
                raise self._ended
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread = threading.Thread(target=self._serve, name="dask", daemon=True)
                self._thread.start()
            self._open.add(future)
            asyncio.run_coroutine_threadsafe(self._settle(future, work), self._loop)
        return future

    async def _settle(self, future: Future[T], work: Coroutine[Any, Any, T]) -> None:
        try:
            value = await work
        except EngineUnusable as cause:
            self._end(cause)
        except Exception as cause:
            if self._claim(future):
                future.set_exception(cause)
        else:
            if self._claim(future):
                future.set_result(value)

    def _claim(self, future: Future[Any]) -> bool:
        with self._state:
            is_open = future in self._open
            self._open.discard(future)
            return is_open

    def _end(self, cause: Exception) -> None:
        """Every call, now and later, raises the first such cause."""
        with self._state:
            self._ended = self._ended or cause
            unanswered, self._open = self._open, set()
        for future in unanswered:
            future.set_exception(self._ended)

    def _serve(self) -> None:
        async def until_closed() -> None:
            following = asyncio.create_task(self._settle(Future(), self._follow_cluster()))
            await self._closing.wait()
            following.cancel()
            if self._client:
                with suppress(Exception):
                    await asyncio.wait_for(self._client.close(), _CLOSE_SECONDS)

        loop = self._loop
        assert loop
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(until_closed())

    async def _follow_cluster(self) -> None:
        self._client = await _connect(self._address)
        had_workers = True
        while True:
            try:
                threads = sum((await self._client.nthreads()).values())
            except Exception:
                raise self._lost() from None
            if had_workers and not threads:
                self._note(f"waiting for a worker to join the Dask scheduler at {self._address}")
            self.slots, had_workers = max(1, threads), bool(threads)
            self._connected.set()
            await asyncio.sleep(GROWTH_SECONDS)

    async def _check(self, probe_folder: str, raw_entry: str) -> None:
        await self._connected.wait()
        arguments = dask_worker.versions(), "obstacle", probe_folder, raw_entry
        try:  # a worker that does not answer has just left
            replies = await self._client.run(self._worker_task, *arguments, on_error="ignore")
        except Exception:
            raise self._lost() from None
        for reply in replies.values():
            if problem := _answer(reply):
                raise EngineUnusable.unshared(reply[0], problem)

    async def _run(self, call: bytes, memory_bytes: int, limit_seconds: float) -> Any:
        await self._connected.wait()
        from distributed import KilledWorker

        limits = memory_bytes, limit_seconds
        arguments = dask_worker.versions(), "carry_out", call, *limits, self._umask
        key = f"robo-assets-{uuid.uuid4().hex}"  # never shared with another build's task
        task = None
        try:
            task = self._client.submit(self._worker_task, *arguments, key=key, pure=False)
            reply = await task
        except KilledWorker:
            raise WorkerDied("Dask lost it", crashed=False) from None
        except Exception as cause:
            if task is None or task.status != "error":
                raise self._lost() from None
            raise EngineUnusable(
                f"The Dask cluster at {self._address} could not start a task ({cause!r}). Give "
                "the scheduler and the workers the same Python and Dask as this machine."
            ) from None
        finally:
            if task is not None:
                task.release()  # else Dask runs it again when its worker goes
        value, raised = pickle.loads(_answer(reply))
        if raised:
            raise raised
        return value

    def _lost(self) -> EngineUnusable:
        return EngineUnusable(
            f"The Dask scheduler at {self._address} went away or dropped this build's tasks. "
            "Start it and build again: finished units are kept."
        )


async def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise EngineUnusable(
            "Building on a Dask scheduler needs Dask. Run: pip install 'robo-assets[dask]'"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks; we report
    try:
        return await Client(  # type: ignore[no-untyped-call]
            address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
        )
    except Exception as cause:
        raise EngineUnusable(
            f"No Dask scheduler answers at {address} ({str(cause) or type(cause).__name__}). Check "
            "the address and that `dask scheduler` is running, or build here with --workers N."
        ) from None


def _answer(reply: _Reply) -> Any:
    worker, theirs, answer = reply
    for name, ours in dask_worker.versions().items():
        if theirs.get(name) != ours:
            raise EngineUnusable(
                f"The Dask worker {worker} has another version of {name}: "
                f"{theirs.get(name, 'none')}, against {ours} here. Install the same on every "
                "worker, and restart the workers."
            )
    return answer


def _entry_of(raw: Path, otherwise: Path) -> str:
    """A name inside `raw`: a worker that lacks the mount may still have the empty folder."""
    with suppress(OSError), os.scandir(raw) as entries:
        for entry in entries:
            if not entry.name.startswith("."):  # those of a copy under way come and go
                return entry.path
    return str(otherwise)
