"""JSON and JSON lines. NaN and Infinity are read, as Python's own writer leaves them."""

import json
import re
from typing import Any

import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.formats.text import read_text
from robo_assets.storage.files import check_file

MAX_DEPTH = 64

_NOT_SPACE = re.compile(r"\S")
_UNSTORABLE: dict[type, str] = {
    OverflowError: "A whole number does not fit 64 bits",
    UnicodeEncodeError: "A \\u escape is half a character",
}
_MEND = "Mend it (JSON allows no comment, code fence or trailing comma), or copy it again."


def read_json(path: AnyPath) -> Any:
    """The file's one value."""
    check_file(path)
    text = read_text(path)
    try:
        value, end = _decode(path, text, len(text) - len(text.lstrip()))
        if end < len(text):
            raise json.JSONDecodeError("More text follows the value", text, end)
    except json.JSONDecodeError as failure:
        raise _syntax_error(path, failure) from None
    return value


def read_json_lines(path: AnyPath, findings: list[Finding] | None = None) -> list[Any]:
    """The values of a file that has one a line; also if indented, or saved as one array.

    A last line that was cut off is left out and told in `findings`; without them it is refused.
    """
    text = read_text(path)
    values: list[Any] = []
    start = len(text) - len(text.lstrip())
    while start < len(text):
        try:
            value, start = _decode(path, text, start)
        except json.JSONDecodeError as failure:
            if findings is None or not values or "\n" in text[start:]:
                raise _syntax_error(path, failure) from None
            cause = f"Line {failure.lineno:,}, the last, was cut off mid-write and is left out."
            findings.append(warning("last_line_cut", path, cause, "Mend it, or copy it again."))
            break
        values.append(value)
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] is not value and merged[key] != value:
                raise ValueError(f"The key {key[:60]!r} appears twice, with different values")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _decode(path: AnyPath, text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, and where the next one begins."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        _check_depth([value])
        msgspec.msgpack.encode(value)  # refuses what could not be stored later
    except json.JSONDecodeError:
        raise
    except RecursionError:
        cause = f"Its values are nested more than {MAX_DEPTH} deep."
        raise BadInput("json_too_deep", path, cause, "Check that it is the right file.") from None
    except (OverflowError, ValueError) as failure:
        problem = _UNSTORABLE.get(type(failure), failure)
        raise json.JSONDecodeError(f"{problem}, in the value", text, start) from None
    following = _NOT_SPACE.search(text, end)
    return value, following.start() if following else len(text)


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, (dict, list)):
            _check_depth(child, depth + 1)


def _syntax_error(path: AnyPath, failure: json.JSONDecodeError) -> BadInput:
    cut = not failure.doc[failure.pos :].strip("\0 \n") or failure.msg.startswith("Unterminated")
    problem = "It ends in the middle of a value" if cut else failure.msg.removesuffix(" at")
    cause = f"{problem} at line {failure.lineno:,}, column {failure.colno:,}."
    return BadInput("json_invalid", path, cause, _MEND)
