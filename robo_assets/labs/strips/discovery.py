"""Which tasks a folder of strips holds, judged by file names alone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.core.findings import Finding, error
from robo_assets.storage.listing import FolderListing, unreadable, walk

_STRIP = re.compile(r"(?s)(.+)-([0-9]+)\.(?i:png)")
_NEAR_MISS = re.compile(r"(?s)(.+)[-_][0-9]+[^-]*\.(?i:png)")  # as in "walk-3 (1).png"
_TEMPORARY = re.compile(r"(?s)\.?(.+?)(?:-[0-9]+\.(?i:png)|\.pt)\..+")


@dataclass
class TaskFiles:
    strips: list[Path] = field(default_factory=list)  # by number
    labels: Path | None = None
    misnamed: list[str] = field(default_factory=list)
    arriving: bool = False


@dataclass
class StripListing:
    """Both by partition name, which is the path below the raw folder."""

    tasks: dict[str, TaskFiles] = field(default_factory=dict)
    unreadable: dict[str, Finding] = field(default_factory=dict)  # folders that may hold tasks


def list_strips(raw: Path, *, splits: bool) -> StripListing:
    strip_listing = StripListing()
    for folder, listing in walk(raw, stop=lambda folder, listing: not splits):
        split = folder.relative_to(raw)
        if listing.problem and listing.problem.rule == "unreadable":
            strip_listing.unreadable[split.as_posix() if split.parts else raw.name] = (
                listing.problem
            )
        for link in (split / name for name in listing.broken if splits and "." not in name):
            strip_listing.unreadable[link.as_posix()] = unreadable(raw / link, FileNotFoundError())
        for task, files in _tasks_in(folder, listing).items():
            strip_listing.tasks[(split / task).as_posix()] = files
    return strip_listing


def _tasks_in(folder: Path, listing: FolderListing) -> dict[str, TaskFiles]:
    names = {*listing.files, *listing.broken}
    tasks: dict[str, TaskFiles] = defaultdict(TaskFiles)
    for name in sorted(names):
        if match := _STRIP.fullmatch(name):
            tasks[match[1]].strips.append(folder / name)
    for task, files in tasks.items():
        files.strips.sort(key=_number)
        files.labels = folder / f"{task}.pt" if f"{task}.pt" in names else None
    for name in sorted(names):
        match = None if _STRIP.fullmatch(name) else _NEAR_MISS.fullmatch(name)
        if match and (match[1] in tasks or f"{match[1]}.pt" in names):
            tasks[match[1]].misnamed.append(name)
    # One task's copy must not hold back the others in the folder.
    for match in map(_TEMPORARY.fullmatch, listing.temporary):
        if match and match[1] in tasks:
            tasks[match[1]].arriving = True
    return tasks


def _number(strip: Path) -> int:
    return int(strip.stem.rpartition("-")[2])


def numbering_fault(strips: Sequence[Path]) -> Finding | None:
    """The first place at which the strips, sorted by number, do not count 0, 1, 2, …"""
    for expected, strip in enumerate(strips):
        if _number(strip) < expected:
            return error(
                "strip_number_repeated",
                strip,
                f"It has the same number as {strips[expected - 1].name!r}.",
                "Remove one of the two.",
            )
        if _number(strip) > expected:
            return error(
                "strip_missing",
                strip.with_name(f"{strip.stem.rpartition('-')[0]}-{expected}.png"),
                f"It is missing though strip {_number(strip)} exists, so every later frame would "
                "get another frame's labels.",
                "Copy it again. Strips are numbered from 0.",
            )
    return None
