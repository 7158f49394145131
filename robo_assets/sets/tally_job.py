"""The unit of `so100_index`: tallies the states and actions of some training episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from robo_assets.core.digest import hash_file
from robo_assets.core.errors import TransientError
from robo_assets.core.plan import JobResult
from robo_assets.formats.parquet import read_rows, side_by_side
from robo_assets.formats.so100_index import ACTION, STATE, Columns
from robo_assets.sets.statistics import add_to_tally

TALLY_NAMES = {STATE: "state", ACTION: "action"}

_FRAMES_AT_ONCE = 500_000


class FileRows(Struct, frozen=True):
    path: str  # absolute
    hash: str
    spans: list[tuple[int, int]]  # from and to, in order


@dataclass(frozen=True)
class TallyRows:
    files: Sequence[FileRows]
    columns: Columns

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        parts: dict[str, list[Any]] = {feature: [] for feature in TALLY_NAMES}
        columns = {STATE: self.columns.state, ACTION: self.columns.action}
        names = [*self.columns.state, *self.columns.action]
        for file in self.files:
            first = file.spans[0][0]
            try:
                table = read_rows(file.path, names, first, file.spans[-1][1])
            finally:  # a file that has changed explains any failure to read it
                _require_as_checked(file)
            for start, stop in file.spans:
                rows = table.slice(start - first, stop - start)
                for feature, arrays in parts.items():
                    arrays.append(side_by_side(rows, columns[feature], file.path))
            if file is self.files[-1] or sum(map(len, parts[STATE])) >= _FRAMES_AT_ONCE:
                for feature, arrays in parts.items():
                    add_to_tally(folder / TALLY_NAMES[feature], np.concatenate(arrays))
                    arrays.clear()
        return JobResult()


def _require_as_checked(file: FileRows) -> None:
    """Transient, or the refusal would be kept for the bytes that were checked."""
    try:
        if hash_file(file.path) == file.hash:
            return
    except FileNotFoundError:
        pass
    cause = "It has changed since its episodes were checked."
    raise TransientError("changed_since_check", file.path, cause, "Build so100_episodes again.")
