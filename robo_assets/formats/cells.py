"""Numbers in the cells of a table, with a decimal point or a decimal comma."""

import math
import re
from decimal import Decimal, InvalidOperation

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath

_LARGEST_WHOLE = 2**62  # so that the difference of two fits an int64
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_FROM_THE_RECORDER = "Restore the file that the recorder wrote."


def read_exact(path: AnyPath, line: int, column: str, cell: str) -> int | Decimal:
    """A number that never passes through a float, also when written as 12.0, 12,0 or 1.2e1."""
    value: int | Decimal
    try:
        value = int(cell)
    except ValueError:
        value = _decimal(cell)
    if value == value and -_LARGEST_WHOLE < value < _LARGEST_WHOLE:
        return value
    raise _not_whole(path, line, column, cell)


def read_clock(path: AnyPath, line: int, column: str, cell: str) -> int:
    """Refuses a fraction, and a notation that has dropped digits, such as 1.75E+18."""
    value = read_exact(path, line, column, cell)
    if value != int(value):
        raise _not_whole(path, line, column, cell)
    if isinstance(value, Decimal) and value and int(value.as_tuple().exponent) > 0:
        raise BadInput(
            "clock_rounded",
            path,
            f"Line {line:,} has {cell} for {column}: a spreadsheet or a float rounded the clock.",
            f"{_FROM_THE_RECORDER} The lost digits cannot be recovered.",
        )
    return int(value)


def _not_whole(path: AnyPath, line: int, column: str, cell: str) -> BadInput:
    cause = f"Line {line:,} has {cell[:40]!r} for {column}, which must be a plain whole number."
    return BadInput("not_whole_number", path, cause, "Mend or delete the line.")


def _decimal(cell: str) -> Decimal:
    try:
        value = Decimal(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except InvalidOperation:
        return Decimal("NaN")
    return value if value.is_finite() and not _MAYBE_THOUSANDS.fullmatch(cell) else Decimal("NaN")


class Decimals:
    """Reads one table's real numbers. Call `check` at the end: it takes all to know the mark."""

    def __init__(self, path: AnyPath) -> None:
        self._path = path
        self._point: tuple[int, str] | None = None  # the first line and cell with each mark
        self._comma: tuple[int, str] | None = None
        self._comma_is_decimal = False

    def read(self, line: int, cells: list[str]) -> list[float]:
        """NaN stands for a blank cell and for text."""
        if self._point:
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        return [self._read_cell(line, cell) for cell in cells]

    def _read_cell(self, line: int, cell: str) -> float:
        cell = cell.replace("\N{MINUS SIGN}", "-")
        if _COMMA_NUMBER.fullmatch(cell):
            self._comma = self._comma or (line, cell)
            self._comma_is_decimal |= not _MAYBE_THOUSANDS.fullmatch(cell)
            return float(cell.replace(",", "."))
        try:
            value = float(cell)
        except ValueError:
            return math.nan
        if "." in cell:
            self._point = self._point or (line, cell)
        return value

    def check(self) -> None:
        """Refuses a table in which a comma or a point might separate thousands."""
        if not self._comma or (self._comma_is_decimal and not self._point):
            return
        cause = f"Line {self._comma[0]:,} has {self._comma[1]}"
        if self._point:
            cause += f" and line {self._point[0]:,} has {self._point[1]}"
        raise BadInput(
            "decimal_mark_unclear",
            self._path,
            f"{cause}: the mark could separate decimals or thousands.",
            "Save the numbers with a decimal point and no thousands separator.",
        )
