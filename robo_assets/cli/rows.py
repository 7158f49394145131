"""Rows on standard output, as a table, CSV or JSON."""

import csv
import datetime
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice

from rich.cells import cell_len

from robo_assets.catalog.episode_list import spreadsheet_safe
from robo_assets.core.names import distinct_names

_MEASURED_ROWS = 10_000  # set the columns' widths; later rows stream
# Control characters, and the marks that reorder text on the screen.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Row = Sequence[object]


def print_rows(columns: Sequence[str], rows: Iterable[Row], format: str) -> None:
    """No cell is ever cut, and each row of a table takes one line."""
    {"table": _print_table, "csv": _print_csv, "json": _print_json}[format](columns, rows)
    sys.stdout.flush()


def harmless(text: str, keep: str = "") -> str:
    """Text that cannot drive a terminal: control characters are spelt out as `\\x1b`."""
    return _CONTROL.sub(lambda mark: mark[0] if mark[0] in keep else ascii(mark[0])[1:-1], text)


def _print_table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    for line in table_lines(columns, rows):
        print(line)


def table_lines(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    """Pads the cells itself. rich's Table holds every row, and needs a minute for 100,000."""
    rest = iter(rows)
    first = list(islice(rest, _MEASURED_ROWS))
    numeric = [any(_is_number(row[at]) for row in first) for at in range(len(columns))]
    widths = [
        max(cell_len(harmless(_text(row[at]))) for row in [columns, *first])
        for at in range(len(columns))
    ]
    for row in chain([columns, ["-" * width for width in widths]], first, rest):
        cells = []
        for value, width, to_the_right in zip(row, widths, numeric, strict=True):
            text = harmless(_text(value))
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if to_the_right else text + padding)
        yield "  ".join(cells).rstrip()


def _print_csv(columns: Sequence[str], rows: Iterable[Row]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # CSV has no escapes for other letters
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [
            value if _is_number(value) else spreadsheet_safe(harmless(_text(value), keep="\n\t"))
            for value in row
        ]
        for row in chain([columns], rows)
    )


def _print_json(columns: Sequence[str], rows: Iterable[Row]) -> None:
    keys = distinct_names(columns)
    opening = "["
    for row in rows:
        print(opening, _json(dict(zip(keys, row, strict=True))), sep="\n  ", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: object) -> str:
    if value is None:
        return ""
    return _json(value) if isinstance(value, bool | list | tuple | dict) else str(value)


def _json(value: object) -> str:
    text = json.dumps(_plain(value), ensure_ascii=sys.stdout.encoding.lower() != "utf-8")
    return _CONTROL.sub(lambda mark: f"\\u{ord(mark[0]):04x}", text)


def _plain(value: object) -> object:
    """As JSON can hold it. NaN and infinity have no number there, so they become text."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)
