"""The episode ids in a set's conditions: `'lerobot/pick#3'`, or `'lerobot/pick#3' /* HASH */`.

The comment holds the trajectory hash of the recording that is meant, and leaves the SQL valid.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from robo_assets.core.names import sql_literal

_TOKEN = re.compile(
    r"""--[^\n]* | /\*.*?\*/ | "[^"]*"
    | '(?P<text>(?:[^']|'')*)' (?: \s* /\* \s* (?P<hash>[0-9a-f]{32}) \s* \*/ )?""",
    re.DOTALL | re.VERBOSE,
)


class IdLiteral(NamedTuple):
    episode_id: str
    trajectory_hash: str | None = None

    def __str__(self) -> str:
        comment = f" /* {self.trajectory_hash} */" if self.trajectory_hash else ""
        return sql_literal(self.episode_id) + comment


def conditions(settings: Mapping[str, Any]) -> list[str]:
    """Of a set's settings as JSON: its `where`, and those of its rules."""
    rules = [*settings.get("weights", ()), *settings.get("convert", ())]
    return [table.get("where") or "" for table in (settings, *rules)]


def id_context(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For a set's fingerprint: releases up to 1.1.0 may have built it of other recordings."""
    has_ids = any(map(id_literals, conditions(msgspec.to_builtins(settings))))
    return {"the way in which its ids are followed": 1} if has_ids else {}


def _asks_for_ids(condition: str) -> bool:
    return "episode_id" in condition.lower()


def id_literals(condition: str) -> list[IdLiteral]:
    """Each text that could be an id. Only the records can tell whether it is one."""
    tokens = _TOKEN.finditer(condition) if _asks_for_ids(condition) else ()
    return [literal for token in tokens if (literal := _as_literal(token))]


def with_literals(condition: str, change: Callable[[IdLiteral], IdLiteral]) -> str:
    def changed(token: re.Match[str]) -> str:
        literal = _as_literal(token)
        return str(change(literal)) if literal else token[0]

    return _TOKEN.sub(changed, condition) if _asks_for_ids(condition) else condition


def _as_literal(token: re.Match[str]) -> IdLiteral | None:
    if "/" not in (token["text"] or ""):
        return None
    return IdLiteral(token["text"].replace("''", "'"), token["hash"])
