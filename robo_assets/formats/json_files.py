"""JSON and JSON lines. NaN and Infinity are read, as Python's own writer leaves them."""

import json
import re
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.formats.files import check_file
from robo_assets.formats.text import read_text

MAX_DEPTH = 64

_SPACE = re.compile(r"\s*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_MEND = "Mend it, or copy the file again."


def read_json(path: AnyPath, findings: list[Finding] | None = None) -> Any:
    """The file's one value. `findings` is as for `open_text`."""
    check_file(path)
    text = read_text(path, findings)
    try:
        value, end = _decode(path, text, _skip_space(text, 0))
        if end < len(text):
            raise json.JSONDecodeError("More text follows the value", text, end)
    except json.JSONDecodeError as failure:
        raise _syntax_error(path, failure) from None
    return value


def read_json_lines(path: AnyPath, findings: list[Finding] | None = None) -> list[Any]:
    """The values of a file that has one a line; also if indented, or saved as one array.

    A last line that was cut off is left out and told in `findings`; without them it is refused.
    """
    text = read_text(path, findings)
    values: list[Any] = []
    start = _skip_space(text, 0)
    while start < len(text):
        try:
            value, start = _decode(path, text, start)
        except json.JSONDecodeError as failure:
            if findings is None or not values or "\n" in text[start:]:
                raise _syntax_error(path, failure) from None
            cause = f"Line {failure.lineno:,}, the last, was cut off mid-write and is left out."
            findings.append(warning("last_line_cut", path, cause, _MEND))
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


def _whole_number(digits: str) -> int:
    if len(digits) > 20 or not -(2**63) <= (number := int(digits)) < 2**64:
        raise ValueError(f"The number that starts with {digits[:20]} does not fit 64 bits")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_int=_whole_number)


def _decode(path: AnyPath, text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, and where the next one begins."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        if _SURROGATE_ESCAPE.search(text, start, end):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise _too_deep(path) from None
    except UnicodeEncodeError:
        raise json.JSONDecodeError("A \\u escape is half a character", text, start) from None
    except ValueError as failure:
        raise json.JSONDecodeError(f"{failure}, in the value", text, start) from None
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
        _check_depth(path, value)
    return value, _skip_space(text, end)


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _check_depth(path: AnyPath, value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise _too_deep(path)


def _too_deep(path: AnyPath) -> BadInput:
    cause = f"Its values are nested more than {MAX_DEPTH} deep."
    return BadInput("json_too_deep", path, cause, "Check that it is the right file.")


def _syntax_error(path: AnyPath, failure: json.JSONDecodeError) -> BadInput:
    before, rest = failure.doc[: failure.pos].rstrip(), failure.doc[failure.pos :].rstrip()
    if not rest.strip("\0") or failure.msg.startswith("Unterminated string"):
        problem = "It ends in the middle of a value"
    elif rest.startswith(("//", "/*", "#", "```")):
        problem = "JSON allows no comment or code fence, but there is one"
    elif before.endswith(",") and rest.startswith(("]", "}")):
        problem = "JSON allows no comma before the closing bracket"
    else:
        problem = failure.msg.removesuffix(" at")
    cause = f"{problem} at line {failure.lineno:,}, column {failure.colno:,}."
    return BadInput("json_invalid", path, cause, _MEND)
