"""Users' names as partition keys and as printable text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote, unquote

# Dagster reads "..." as a range and "|" as a dimension; its UI splits on commas and brackets.
_UNSAFE = re.compile(r'[%:|,\[\]"\\\x00-\x1f\x7f\ud800-\udfff]|\.(?=\.)|^[\s./]|\s\Z')


def partition_key(variant: str, name: str) -> str:
    """`name`, or `variant:name`, with what would confuse Dagster percent-encoded."""
    safe = _UNSAFE.sub(lambda match: _escape(match[0]), name)
    return f"{variant}:{safe}" if variant else safe


def split_key(key: str) -> tuple[str, str]:
    """The variant and the name that `partition_key` was given."""
    variant, _, safe = key.rpartition(":")
    return variant, unquote(safe, errors="surrogateescape")


def _escape(character: str) -> str:
    return "%2E" if character == "." else quote(character, safe="", errors="surrogateescape")


def printable(name: str) -> str:
    """A file name as valid Unicode: bytes that are not UTF-8 become `\\xNN`."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def caseless(name: str) -> str:
    """Equal for names that a Mac's file system takes for one: in case, and in how é is spelt."""
    return unicodedata.normalize("NFD", name).casefold()


def sql_literal(text: str) -> str:
    """For the few statements that take no parameters, and for conditions that users are shown."""
    return "'" + text.replace("'", "''") + "'"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def human_bytes(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if number < 1000:
            return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"


def distinct_names(columns: Sequence[str]) -> list[str]:
    """A join can give two columns one name, and an object would keep only the last."""
    keys: list[str] = []
    repeats: Counter[str] = Counter()
    for name in columns:
        key = name
        while key in keys or (key != name and key in columns):
            repeats[name] += 1
            key = f"{name}_{repeats[name]}"
        keys.append(key)
    return keys
