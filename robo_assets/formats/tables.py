"""CSV and TSV files as people and spreadsheets save them, streamed row by row."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain, islice
from typing import Literal, NamedTuple, TextIO

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.formats.text import open_text
from robo_assets.storage.files import check_file

MAX_TABLE_BYTES = 8_000_000_000
MAX_ROWS = 20_000_000
MAX_LINE_CHARACTERS = 1_000_000
HEADER_LINES = 50  # how far down the header may be

_SEPARATORS = "\t,;| "
_NUMBER = re.compile(r"[+-]?\d*(?:[.,](\d*))?")
_MEND = "Mend the line, or copy the file again."

# What becomes of a row with more or fewer cells than there are columns. "pad" is for files that
# people type: missing cells are blank, and the last line is whole with or without its line end.
Ragged = Literal["refuse", "skip", "pad"]


class Row(NamedTuple):
    line: int  # counted from 1
    cells: list[str]  # one for each of `Table.columns`, without surrounding spaces


@contextmanager
def open_table(
    path: AnyPath,
    columns: Sequence[str],
    findings: list[Finding],
    *,
    optional: Sequence[str] = (),
    header: bool = True,
    ragged: Ragged = "refuse",
    encoding: str | None = None,
) -> Iterator["Table"]:
    """Finds the separator and the header, and adds what is odd to `findings` as rows are read.

    With `header=False` the file holds just `columns`, in that order, and it may be empty.
    """
    check_file(path, allow_empty=not header or ragged == "pad")
    with open_text(path, encoding=encoding, max_bytes=MAX_TABLE_BYTES) as file:
        yield Table(path, file, columns, optional, header, ragged, findings)


class Table:
    """Iterate it once. `formats.cells` reads numbers from its rows."""

    def __init__(
        self,
        path: AnyPath,
        file: TextIO,
        columns: Sequence[str],
        optional: Sequence[str],
        header: bool,
        ragged: Ragged,
        findings: list[Finding],
    ) -> None:
        self._path, self._ragged, self._findings = path, ragged, findings
        self._open_line = 0  # the number of the last line, once it is known to lack its end
        lines = self._read_lines(file)
        top = list(islice(lines, HEADER_LINES))
        if header and (ragged != "pad" or any(line.strip() for line in top)):
            self._skipped, self._separator, names = self._find_header(top, columns)
        else:
            self._skipped, self._separator, names = 0, _separator(top, len(columns)), list(columns)
        self._lines = chain(top[self._skipped :], lines)
        self._width = len(names)
        self._named = len(_trimmed(names))
        places = self._locate(names, [*columns, *optional])
        self._places = list(places.values())
        self.columns = list(places)  # `columns`, then those of `optional` that the file has
        self.other_columns = [name for at, name in enumerate(names) if at not in self._places]

    def __iter__(self) -> Iterator[Row]:
        left_out: list[int] = []
        last_cells: deque[str] = deque(maxlen=100)
        for line, cells in self._records():
            if line == self._open_line and self._lost_its_end(line, cells, last_cells):
                if max(self._places) >= len(cells) - 1:
                    break
            elif len(cells) != self._width and not self._fits(cells):
                if self._ragged != "skip":
                    raise BadInput("row_ragged", self._path, self._misfit(line, cells), _MEND)
                left_out.append(line)
                continue
            cells += [""] * (self._width - len(cells))
            last_cells.append(cells[self._width - 1])
            yield Row(line, [cells[place].strip() for place in self._places])
        if left_out:
            cause = (
                f"Left out {counted(len(left_out), 'line')} without {self._width} cells; "
                f"the first is line {left_out[0]:,}."
            )
            self._findings.append(
                warning("rows_skipped", self._path, cause, "Mend or delete them.")
            )

    def _read_lines(self, file: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if number > MAX_ROWS or len(line) == MAX_LINE_CHARACTERS:
                cause = (
                    f"Line {number:,} is past the limits: {MAX_ROWS:,} lines, "
                    f"each of under {MAX_LINE_CHARACTERS:,} characters."
                )
                raise BadInput("table_too_large", self._path, cause, "Check or split the file.")
            if not line.endswith("\n"):
                self._open_line = number
                line = line.rstrip("\0\x1a")  # what a power cut or DOS leaves at the end
            if "\0" in line and self._ragged != "skip":
                cause = f"Line {number:,} holds zero bytes: the file is damaged, or is not text."
                raise BadInput("not_text", self._path, cause, "Copy it again.")
            yield line

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Rows with the line that each starts on, but no empty row and no comment."""
        reader = csv.reader(
            self._lines, delimiter=self._separator, skipinitialspace=True, strict=True
        )
        line = self._skipped + 1
        if self._ragged == "skip":  # line by line, so that a stray quote spoils only its own
            records: Iterator[list[str]] = (_split(text, self._separator) for text in self._lines)
        else:
            records = reader
        try:
            for cells in records:
                if any(map(str.strip, cells)) and not self._is_comment(cells):
                    yield line, cells
                line = max(line + 1, self._skipped + reader.line_num + 1)
        except csv.Error as failure:
            if line != self._open_line or self._ragged == "pad":
                cause = f"Line {line:,} has a stray quote or an overlong cell ({failure})."
                raise BadInput("row_quoting", self._path, cause, _MEND) from None
            self._report_cut(line, " and is left out")

    def _find_header(self, top: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
        """The header's line number, its separator and its names."""
        wanted = set(map(_plain, columns))
        nearest: list[str] = []
        for number, line in enumerate(top, 1):
            splits = {separator: _split(line, separator) for separator in _SEPARATORS}
            for separator, names in splits.items():
                if wanted <= set(map(_plain, names)) and (len(names) > 1 or separator == ","):
                    self._check_title(top[: number - 1], separator, len(names))
                    return number, separator, names
            nearest = max(nearest, *splits.values(), key=lambda names: _likeness(names, wanted))
        present = list(map(_plain, nearest))
        missing = [name for name in columns if _plain(name) not in present]
        close = get_close_matches(_plain(missing[0]), set(present) - wanted, n=1)
        raise BadInput(
            "column_missing",
            self._path,
            f"No header in the first {HEADER_LINES} lines names {' and '.join(missing)}.",
            f"Is it the column {close[0]!r}? Rename that." if close else "Add it to the header.",
        )

    def _check_title(self, lines: list[str], separator: str, width: int) -> None:
        for number, line in enumerate(lines, 1):
            cells = _trimmed(_split(line, separator))
            numbers = sum(bool(cell and _NUMBER.fullmatch(cell)) for cell in cells)
            if 2 * numbers > width:
                cause = f"Line {number} holds data, but the header is line {len(lines) + 1}."
                raise BadInput("header_misplaced", self._path, cause, "Move the header to the top.")
        if any(line.strip() for line in lines):
            cause = f"Skipped {counted(len(lines), 'line')} above the header."
            self._findings.append(info("title_skipped", self._path, cause))

    def _locate(self, names: list[str], wanted: list[str]) -> dict[str, int]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            places.setdefault(_plain(name), []).append(place)
        positions = {name: places[plain] for name in wanted if (plain := _plain(name)) in places}
        for name, (first, *more) in positions.items():
            if more:
                cause = f"Columns {first + 1} and {more[0] + 1} are both named {name}."
                raise BadInput("column_repeated", self._path, cause, "Rename or delete one.")
        return {name: at[0] for name, at in positions.items()}

    def _is_comment(self, cells: list[str]) -> bool:
        """A spreadsheet's "#N/A" can start a row of data, and a column of notes can hold "# 2"."""
        if len(cells) == self._width and 0 not in self._places and self._ragged != "pad":
            return False
        return cells[0].startswith("# ") or (len(cells) == 1 and cells[0].startswith("#"))

    def _fits(self, cells: list[str]) -> bool:
        """Whether only blank cells are too many, or only unnamed ones too few."""
        enough = self._ragged == "pad" or len(cells) >= self._named
        return enough and len(_trimmed(cells)) <= self._width

    def _misfit(self, line: int, cells: list[str]) -> str:
        cause = f"Line {line:,} has {counted(len(cells), 'cell')} for {self._width} columns."
        if len(cells) > self._width and self._separator == ",":
            return f"{cause} A comma in a cell, a decimal comma too, needs quotes around the cell."
        return cause

    def _lost_its_end(self, line: int, cells: list[str], last_cells: deque[str]) -> bool:
        """Judges, and reports, a last line that has no line end."""
        if self._ragged == "pad" or len(cells) > self._width:
            return False
        needed = max(self._places) >= len(cells) - 1
        if len(cells) < self._named or (
            len(cells) == self._width and _is_shortened(cells[-1], last_cells)
        ):
            self._report_cut(line, " and is left out" if needed else ", after the cells in use")
            return True
        if needed:
            cause = f"Line {line:,}, the last, has no line end. It looks whole and was read."
            self._findings.append(info("last_line_open", self._path, cause))
        return False

    def _report_cut(self, line: int, outcome: str) -> None:
        cause = f"Line {line:,}, the last, was cut off mid-write{outcome}."
        self._findings.append(warning("last_line_cut", self._path, cause, _MEND))


def _plain(name: str) -> str:
    """A column's name without regard to case, or to how its words are joined."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_#\ufeff")


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _likeness(names: list[str], wanted: set[str]) -> tuple[int, int]:
    return len(wanted & set(map(_plain, names))), sum(name[:1].isalpha() for name in names)


def _separator(lines: list[str], width: int) -> str:
    """The one that cuts the most lines into `width` cells."""
    return max(
        _SEPARATORS,
        key=lambda mark: sum(len(_trimmed(_split(line, mark))) == width for line in lines),
    )


def _is_shortened(cell: str, above: deque[str]) -> bool:
    """Whether a cell is blank, or has fewer digits, in a column of one fixed form."""
    numbers = [_NUMBER.fullmatch(other.strip()) for other in above if other.strip()]
    if not above or len(numbers) < len(above):
        return False
    this = _NUMBER.fullmatch(cell.strip())
    if this is None or not all(numbers):
        return False
    if not any(character.isdigit() for character in cell):
        return True
    # Clocks have a fixed count of digits, and printf's numbers a fixed count of decimals.
    digits = min(len(re.split("[.,]", other.strip())[0]) for other in above)
    decimals = {len(number[1] or "") for number in numbers if number}
    fixed = min(decimals) if len(decimals) == 1 and len(above) > 1 else 0
    return (digits >= 9 and len(cell.strip()) < digits) or (
        fixed > 2 and len(this[1] or "") < fixed
    )
