"""Where units run: in local worker processes, or on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol, TypeVar

T = TypeVar("T")


class WorkerDied(Exception):
    """The process that ran a call ended before it answered."""

    def __init__(self, how: str, *, crashed: bool) -> None:
        super().__init__(how)
        self.how = how  # such as "SIGSEGV"
        self.crashed = crashed  # by a fault in the call itself, not from outside


class Engine(Protocol):
    """Safe to share between threads."""

    @property
    def slots(self) -> int:
        """How many calls run at once."""

    def require_access(self, folder: Path, raw: Path) -> None:
        """Raises TransientError unless every worker can write in `folder` and see `raw`."""

    def submit(self, call: Callable[[], T], *, memory_bytes: int = 0) -> Future[T]:
        """`call` must pickle. The future raises what it raised, or WorkerDied."""

    def close(self) -> None:
        """Stops at once, whatever is running."""


def open_engine(workers: int | None, scheduler: str | None) -> Engine:
    """Starts nothing until the first call."""
    if scheduler:
        from robo_assets.engine.dask import DaskEngine

        return DaskEngine(scheduler)
    from robo_assets.engine.local import LocalEngine

    return LocalEngine(workers)
