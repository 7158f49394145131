"""Row i of <task>.pt belongs to frame i, so the two must be equally long."""

import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robo_assets.checks.lengths import unequal_lengths
from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.names import counted
from robo_assets.core.plan import JobResult
from robo_assets.storage import local_path
from robo_assets.storage.files import check_file, reading

_COLUMNS = ("episode", "action", "reward")
# These have a row for each frame too, but a trainer may not read them, so they fail no task.
_FLAGS = ("done", "dones", "terminated", "truncated")
_VECTORS = ("obs", "observation", "observations", "state", "states")
_TORCH_BYTES = 700 << 20


def count_plain_rows(path: Path) -> dict[str, int] | None:
    """Rows by column, or None if only torch can tell what the file holds."""
    from robo_assets.formats.pt.tensors import read_pt

    try:
        with reading(path):
            return _rows(read_pt(path))
    except BadInput:
        return None


@dataclass(frozen=True)
class CountRows:
    """The same with torch, whose import is too dear for the plain case."""

    path: Path
    file_bytes: int

    @property
    def memory_bytes(self) -> int:
        return _TORCH_BYTES + self.file_bytes

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        check_file(self.path)
        try:
            import torch
        except ImportError:
            cause = "It holds more than plain tensors, which only PyTorch can read."
            remedy = "Run `pip install torch`, or in a clone `make torch`."
            raise TransientError("torch_missing", self.path, cause, remedy) from None

        try:
            # Its warnings speak to programmers.
            with local_path(self.path) as local, warnings.catch_warnings(action="ignore"):
                mmap = zipfile.is_zipfile(local)
                content = torch.load(local, "cpu", weights_only=True, mmap=mmap)
        except (MemoryError, TransientError):
            raise
        except Exception as cause:  # torch raises nearly any kind for a file that it cannot read
            raise BadInput(
                "labels_not_compared",
                self.path,
                "torch.load(weights_only=True) cannot read it.",
                "If it is whole, save it again as a plain dict of tensors.",
            ) from cause
        return JobResult(_rows(content))


def _rows(content: Any) -> dict[str, int]:
    if not isinstance(content, dict):
        return {}
    vectors = (name for name in _VECTORS if getattr(content.get(name), "ndim", 0) > 1)
    names = (*_COLUMNS, *_FLAGS, *vectors)
    return {name: len(content[name]) for name in names if _has_rows(content.get(name))}


def _has_rows(column: object) -> bool:
    return isinstance(column, list | tuple) or bool(getattr(column, "ndim", None))


def compare(
    path: Path, rows: Mapping[str, int] | Finding, frames: int, *, may_skip: bool
) -> Finding | None:
    """An error if the counts differ. `rows` may be the reason why they could not be counted."""
    if isinstance(rows, Finding):
        return _not_compared(path, rows.cause, rows.remedy, may_skip)
    needed = {name: rows[name] for name in _COLUMNS if name in rows}
    if not needed:
        cause = f"It is not a dict with rows under any of {', '.join(_COLUMNS)}."
        return _not_compared(path, cause, "Check that it is this task's file of labels.", may_skip)
    if len(set(needed.values())) > 1:
        counts = ", ".join(f"{counted(count, 'row')} of {name}" for name, count in needed.items())
        return error(
            "labels_mismatch",
            path,
            f"Its signals differ in length: {counts}. The strips hold {counted(frames, 'frame')}, "
            "so frames would get the wrong labels.",
            "Export the labels again, with a row of each for every frame.",
        )
    for name, count in needed.items():
        if count != frames:
            return error(
                "labels_mismatch",
                path,
                f"It has {counted(count, 'row')} of {name}, but the strips hold "
                f"{counted(frames, 'frame')}, so frames would get the wrong labels.",
                "Copy the missing strips, or the labels that belong to these.",
            )
    remedy = "Export the labels again if your trainer reads that signal."
    return next(iter(unequal_lengths(path, rows, frames, "labelled frame", remedy)), None)


def _not_compared(path: Path, cause: str, remedy: str, may_skip: bool) -> Finding:
    if may_skip:
        cause += " Its rows were not compared with the frames."
        return warning("labels_not_compared", path, cause, remedy)
    cause += " So nothing shows that the frames would get the right labels."
    remedy += f" To build without that check, set `unchecked_labels = true` {under('strips')}."
    return error("labels_not_compared", path, cause, remedy)
