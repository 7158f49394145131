"""The last comparison of the raw files' sizes with the catalog. A long one holds up no list."""

import threading
import time
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import resized_files
from robo_assets.catalog.queries import column
from robo_assets.core.home import Home
from robo_assets.storage import forget_remote_files

FEW_FILES = 10_000  # so many are checked before the eye notices
_VALID_SECONDS = 60  # files can change while no record does


class Checked(NamedTuple):
    resized: dict[str, str]  # see `resized_files`
    builds: list[str]
    valid_until: float

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.valid_until


class RawCheck:
    def __init__(self, home: Home) -> None:
        self._home, self._turn = home, threading.Lock()
        self._last = Checked({}, [], 0)

    def result(self, catalog: DuckDBPyConnection, *, wait: bool) -> Checked:
        """A check that is due is made only if the caller will `wait`, or the files are few."""
        builds = column(catalog, "SELECT record FROM stored.heads LIMIT 1")  # a hash of them all
        if self._of(builds).is_due and (wait or _has_few_files(catalog)):
            with self._turn:
                if self._of(builds).is_due:
                    forget_remote_files()
                    resized = resized_files(catalog, self._home)
                    self._last = Checked(resized, builds, time.monotonic() + _VALID_SECONDS)
                return self._last
        return self._of(builds)

    def _of(self, builds: list[str]) -> Checked:
        last = self._last
        return last if last.builds == builds else Checked({}, builds, 0)


def _has_few_files(catalog: DuckDBPyConnection) -> bool:
    query = "SELECT count(*) FROM stored.inputs SEMI JOIN stored.served USING (record)"
    return bool(column(catalog, query)[0] <= FEW_FILES)
