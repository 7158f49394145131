"""Where units run: in local worker processes, or on a Dask cluster."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from robo_assets.core.errors import RoboAssetsError

T = TypeVar("T")

# How long those who fill an engine wait before they look at its `slots` again.
GROWTH_SECONDS = 0.5


class WorkerDied(Exception):
    """The process that ran a call ended before it answered."""

    def __init__(self, how: str, *, crashed: bool) -> None:
        super().__init__(how)
        self.how = how  # such as "SIGSEGV"
        self.crashed = crashed  # by a fault in the call itself, not from outside

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(WorkerDied, crashed=self.crashed), (self.how,)


class TimedOut(Exception):
    """A call ran past its limit, and its process was killed."""


class EngineUnusable(RoboAssetsError):
    """No partition is at fault, so the whole build stops, with this one message."""

    @classmethod
    def unshared(cls, worker: str, problem: str) -> "EngineUnusable":
        return cls(
            f"The Dask worker {worker} cannot use {problem}. Every worker needs the home, the raw "
            "folders and the output folders under the same paths as here: mount them, or stop "
            "that worker."
        )


class Engine(Protocol):
    """Safe to share between threads."""

    @property
    def slots(self) -> int:
        """How many calls run at once. It may change."""

    @property
    def spans_hosts(self) -> bool:
        """If so, a call may start twice, or go on after its worker was given up for dead."""

    def require_access(self, folder: Path, raw: Path) -> None:
        """Raises EngineUnusable unless every worker can write in `folder` and see `raw`."""

    def submit(
        self, call: Callable[[], T], *, memory_bytes: int = 0, limit_seconds: float = math.inf
    ) -> Future[T]:
        """`call` must pickle. Its wait for a worker does not count towards `limit_seconds`.

        The future raises what the call raised, WorkerDied, TimedOut or EngineUnusable.
        """

    def close(self) -> None:
        """Stops at once, whatever is running."""


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr)


def open_engine(
    workers: int | None, scheduler: str | None, note: Callable[[str], object] = _to_stderr
) -> Engine:
    """Starts nothing until the first call. `note` is told why a build is waiting."""
    if scheduler:
        from robo_assets.build.engine.dask import DaskEngine

        return DaskEngine(scheduler, note)
    from robo_assets.build.engine.local import LocalEngine

    return LocalEngine(workers)
