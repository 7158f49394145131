"""episode_times.tsv: the names that each worker's successes had before they were merged."""

import csv
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from robo_assets.core.findings import Finding, error, info
from robo_assets.formats.tables import MAX_LINE_CHARACTERS, MAX_TABLE_BYTES
from robo_assets.formats.text import open_text

SUCCESS_NAME = re.compile(r"date_(\d\d?)_(\d\d?)_(\d{4})_time_(\d\d?)_(\d\d?)_(\d\d?)\.hdf5")

_FOLDER = re.compile(r"(?:^|[/\\])([^/\\]+)[/\\]+(tmp|tmp_failed)[/\\]*$")
# Ten digits, perhaps grouped or with an exponent; but not 1.78E+09, which has been rounded.
_EPOCH = re.compile(r"(\d(?:[\s.,']?\d{3}){3})(?:[.,]?\d*(?:[eE]\+?0?9)?)")
_SEPARATORS = "\t;,| "
_FURTHEST_SECONDS = 15 * 3600  # no zone is further from UTC
_REMEMBERED_LINES = 500_000


class Sighting(NamedTuple):
    wall_clock: int  # the name's local time, in seconds as if it were UTC
    mtime: int | None  # the earliest that can belong to that name


@dataclass
class TimesFile:
    successes: dict[str, dict[str, Sighting]] = field(default_factory=dict)  # by worker and name
    findings: list[Finding] = field(default_factory=list)
    problem: Finding | None = None  # it has lines, and none is of use


def read_times_file(path: Path) -> TimesFile:
    """Cells are known by their form, and each line by itself.

    The file has no header, and a poller goes on appending its own form of line whatever a
    spreadsheet has made of the lines above.
    """
    times = TimesFile()
    seen: set[str] = set()  # a poller that repeats every name leaves millions of equal lines
    first_odd, understood = 0, False
    with open_text(path, max_bytes=MAX_TABLE_BYTES) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if line in seen:
                continue
            if len(seen) == _REMEMBERED_LINES:
                seen.clear()
            seen.add(line[:4096])
            if _parse_line_into(line, times):
                understood = True
            elif not first_odd and any(map(str.isalnum, line)):
                first_odd = number
    if first_odd:
        cause = f"Line {first_odd:,} does not hold a tmp folder and an episode's file name."
        if understood:
            cause += " Such lines are skipped."
            times.findings.append(info("times_line_skipped", path, cause))
        else:
            remedy = "Its lines must be: tmp folder, tab, file name, tab, mtime."
            times.problem = error("times_unreadable", path, f"{cause} Nor does any other.", remedy)
    return times


def _parse_line_into(line: str, times: TimesFile) -> bool:
    cells = _cells(line)
    names = [match for cell in cells if (match := SUCCESS_NAME.fullmatch(cell))]
    folders = [match for cell in cells if (match := _FOLDER.search(cell))]
    if len(names) != 1 or len(folders) != 1:
        return False
    month, day, year, hour, minute, second = map(int, names[0].groups())
    try:
        wall_clock = int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
    except ValueError:
        return False
    worker, folder = folders[0].groups()
    if folder == "tmp":
        known = times.successes.setdefault(worker, {})
        numbers = [match[1] for cell in cells if (match := _EPOCH.fullmatch(cell))]
        mtimes = [int(re.sub(r"\D", "", number)) for number in numbers[:1]]
        mtimes = [mtime for mtime in mtimes if abs(mtime - wall_clock) <= _FURTHEST_SECONDS]
        if (before := known.get(names[0][0])) and before.mtime is not None:
            mtimes.append(before.mtime)
        known[names[0][0]] = Sighting(wall_clock, min(mtimes, default=None))
    return True


def _cells(line: str) -> list[str]:
    for separator in _SEPARATORS:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            break
        cells = [cell.strip().lstrip("\ufeff") for cell in cells]
        if any(map(SUCCESS_NAME.fullmatch, cells)):
            return cells
    return []
