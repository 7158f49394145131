"""Changes one table in the text of a TOML file, and leaves every other line as it is.

No comment is ever removed, since only its writer knows what it is about. The caller must check
that the result means what it should: a table that is written inline cannot be changed by lines.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from robo_assets.core.toml_values import as_toml, as_toml_key

Keys = tuple[str, ...]

_TOKEN = re.compile(
    "|".join(
        [
            r'"""(?:\\.|[^\\])*?"{3,5}',
            r"'''.*?'{3,5}",
            r'"(?:\\.|[^"\\])*"',
            r"'[^']*'",
            r"#[^\r\n]*",
            r"[\[\]{}=\n]",
        ]
    ),
    re.DOTALL,
)


@dataclass(frozen=True)
class _Statement:
    """A heading, a key with its value, or a line with neither. It ends with its line end."""

    text: str
    heading: Keys = ()  # its own, or the one that it stands under
    keys: Keys = ()  # from the top of the file; none for a comment or a blank line

    @property
    def is_heading(self) -> bool:
        return self.text.lstrip().startswith("[")

    def is_within(self, keys: Keys) -> bool:
        return self.keys[: len(keys)] == keys


class ConfigText:
    def __init__(self, text: str) -> None:
        """`text` must be valid TOML."""
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        self._statements = list(_statements(text))

    def __str__(self) -> str:
        return "".join(statement.text for statement in self._statements)

    def add_table(self, table: Keys) -> None:
        heading = _Statement(f"[{_dotted(table)}]{self._line_end}", table, table)
        blank = [_Statement(self._line_end)] if self._statements else []
        self._insert(len(self._statements), [*blank, heading])

    def remove(self, keys: Keys) -> None:
        """A key or a table, with all that is below it."""
        self._remove([at for at, one in enumerate(self._statements) if one.is_within(keys)])

    def put(self, keys: Keys, value: Any) -> None:
        places = [at for at, one in enumerate(self._statements) if one.is_within(keys)]
        first = self._statements[places[0]] if places else None
        if first and first.keys == keys and not first.is_heading:
            self._statements[places[0]] = self._with_value(first, value)
        elif first and first.text.lstrip().startswith("[[") and first.keys == keys and value:
            self._put_tables(keys, places, value)
        else:
            self._remove(places)
            self._add_key(keys, value)

    def _with_value(self, statement: _Statement, value: Any) -> _Statement:
        """The comments inside a value of several lines move above it."""
        text = statement.text
        tokens = list(_TOKEN.finditer(text))
        equals = next(token.end() for token in tokens if token[0] == "=")
        comments = [token for token in tokens if token[0].startswith("#")]
        end = len(text)
        if comments and not text[comments[-1].end() :].strip():
            end = comments.pop().start()
        start, end = len(text) - len(text[equals:].lstrip()), len(text[:end].rstrip())
        above = "".join(comment[0] + self._line_end for comment in comments)
        return replace(statement, text=above + text[:start] + as_toml(value) + text[end:])

    def _add_key(self, keys: Keys, value: Any) -> None:
        """After the table's last own key, which may be a dotted one under another heading."""
        table = keys[:-1]
        own = [
            at
            for at, one in enumerate(self._statements)
            if one.is_within(table) and len(one.heading) <= len(table)
        ]
        if not own:
            self.add_table(table)
        last = own[-1] if own else len(self._statements) - 1
        heading = self._statements[last].heading
        self._insert(last + 1, [self._line(heading, keys, value)])

    def _put_tables(self, keys: Keys, places: list[int], tables: list[Mapping[str, Any]]) -> None:
        """Of those that are written as [[heading]], each that stays keeps its lines."""
        blocks: list[list[int]] = []
        for at in places:
            if self._statements[at].keys == keys:
                blocks.append([])
            blocks[-1].append(at)
        to_come, gone = list(tables), []
        for block in blocks:
            written: Any = tomllib.loads("".join(self._statements[at].text for at in block))
            for key in keys:
                written = written[key]
            if written == to_come[:1]:
                del to_come[0]
            else:
                gone += block
        added = []
        for table in to_come:
            heading = _Statement(f"[[{_dotted(keys)}]]{self._line_end}", keys, keys)
            added += [_Statement(self._line_end), heading]
            added += [self._line(keys, (*keys, key), value) for key, value in table.items()]
        self._insert(places[-1] + 1, added)
        self._remove(gone)

    def _line(self, heading: Keys, keys: Keys, value: Any) -> _Statement:
        text = f"{_dotted(keys[len(heading) :])} = {as_toml(value)}{self._line_end}"
        return _Statement(text, heading, keys)

    def _insert(self, at: int, statements: list[_Statement]) -> None:
        before = self._statements[at - 1] if at else None
        if statements and before and not before.text.endswith("\n"):
            self._statements[at - 1] = replace(before, text=before.text + self._line_end)
        self._statements[at:at] = statements

    def _remove(self, places: list[int]) -> None:
        for at in reversed(places):
            tokens = _TOKEN.findall(self._statements[at].text)
            comments = (token for token in tokens if token.startswith("#"))
            self._statements[at : at + 1] = [_Statement(one + self._line_end) for one in comments]


def _statements(text: str) -> Iterator[_Statement]:
    heading: Keys = ()
    for own in _split(text):
        if not own.strip() or own.lstrip().startswith("#"):
            yield _Statement(own, heading)
        elif own.lstrip().startswith("["):
            heading = _keys_of(own)
            yield _Statement(own, heading, heading)
        else:
            equals = next(token.end() for token in _TOKEN.finditer(own) if token[0] == "=")
            yield _Statement(own, heading, heading + _keys_of(f"{own[:equals]} 0"))


def _split(text: str) -> Iterator[str]:
    """At each line end that is in no string and between no brackets."""
    start = depth = 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        elif token[0] == "\n" and not depth:
            yield text[start : token.end()]
            start = token.end()
    if start < len(text):
        yield text[start:]


def _keys_of(line: str) -> Keys:
    """The parser knows how keys are quoted. It nests the line in one table for each."""
    keys: list[str] = []
    nested: Any = tomllib.loads(line)
    while nested and isinstance(nested, dict):
        [(key, nested)] = nested.items()
        keys.append(key)
    return tuple(keys)


def _dotted(keys: Keys) -> str:
    return ".".join(map(as_toml_key, keys))
