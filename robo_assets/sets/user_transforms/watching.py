"""Sees which files a transform opens, through Python's audit hook."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

_OVERWRITES = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/", "/usr/share/zoneinfo/", _STANDARD_LIBRARY)
_OF_PACKAGES = ("/site-packages/", "/dist-packages/", ".egg-info/", "/__pycache__/")

_WATCHED = threading.local()


class Opened(Struct, frozen=True):
    """By their paths, which start at the config's folder if they lie in it."""

    read: Sequence[str] = []
    written: Sequence[str] = []

    @classmethod
    def joined(cls, several: Sequence["Opened"]) -> "Opened":
        return cls(
            sorted({path for one in several for path in one.read}),
            sorted({path for one in several for path in one.written}),
        )


class Watch:
    def __init__(self) -> None:
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._temporary: set[str] = set()  # files, and folders with all in them

    def opened(self, base: Path) -> Opened:
        def named(paths: Iterable[str]) -> list[str]:
            return sorted(path.removeprefix(os.path.join(base, "")) for path in paths)

        return Opened(named(self._read), named(filter(os.path.isfile, self._written)))

    def saw_temporary(self, path: str) -> None:
        self._temporary.add(path)

    def saw_open(self, path: str, flags: int) -> None:
        is_code = path.endswith((".py", ".pyc")) or any(part in path for part in _OF_PACKAGES)
        if is_code or path in sys.path or path.startswith(_OF_THE_MACHINE) or os.path.isdir(path):
            return
        if not self._temporary.isdisjoint([path, *map(str, Path(path).parents)]):
            return
        if flags & _OVERWRITES:
            self._written.add(path)
        elif path not in self._written:  # what it has written itself is no input
            self._read.add(path)


@contextmanager
def watched(watch: Watch) -> Iterator[None]:
    """For this thread."""
    _add_hook()
    _WATCHED.watch = watch
    try:
        yield
    finally:
        _WATCHED.watch = None


@cache
def _add_hook() -> None:
    """Once, as a hook cannot be removed."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "tempfile.mkdtemp", "tempfile.mkstemp"):
        return
    if not (watch := getattr(_WATCHED, "watch", None)) or isinstance(arguments[0], int):
        return
    path = os.path.abspath(os.fsdecode(arguments[0]))
    if event == "open":
        watch.saw_open(path, arguments[2])
    else:
        watch.saw_temporary(path)
