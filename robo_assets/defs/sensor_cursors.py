"""Dagster stores the cursor with every tick, and ours grows with the home. So it gets a hash."""

from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import msgspec

from robo_assets.build.planning.sensor_scan import Cursor
from robo_assets.core.digest import digest
from robo_assets.records.atomic_io import write_atomically


class CursorFile:
    """Holds a tick's new cursor and the one before, as Dagster may yet drop the tick."""

    def __init__(self, dagster_folder: Path, pipeline: str, last_hash: str | None) -> None:
        self._path = dagster_folder / "robo-assets" / f"{pipeline}.cursors.v1.json"
        self._last: dict[str, Cursor] = {}
        with suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Cursor])
            self._last = {name: cursor for name, cursor in saved.items() if name == last_hash}

    def read(self) -> Cursor:
        return deepcopy(next(iter(self._last.values()), Cursor()))

    def write(self, cursor: Cursor) -> str:
        """Gives the hash for Dagster to store."""
        name = digest(msgspec.json.encode(cursor, order="deterministic").decode())
        if name not in self._last:
            content = msgspec.json.encode({**self._last, name: cursor})
            write_atomically(self._path, content, durable=False)
        return name
