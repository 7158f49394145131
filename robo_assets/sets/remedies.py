"""The config lines or flags that would mend a set, as its user would type them."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from robo_assets.core.names import sql_literal
from robo_assets.core.toml_values import as_toml
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.convert_rules import SAME_UNITS
from robo_assets.sets.settings import SetSettings

UNKNOWN = "…"  # stands for a text that the user must fill in
_ITS_SET = "the one set's table, or else a new [sets.export]"


class Remedies:
    convert_setting = "the set's `convert`"
    can_pad = True

    def __init__(self, name: str | None, settings: SetSettings) -> None:
        """`name` is None for the set of the `export` command, whose settings are flags."""
        self._name, self._settings = name, settings
        self.are_flags = name is None
        self.table = f"sets.{name}"

    def line(self, key: str, value: Any) -> str:
        if self._name is not None:
            return f"{key} = {as_toml(value)}"
        if isinstance(value, dict):
            pairs = (shlex.quote(f"{name}={','.join(its)}") for name, its in value.items())
            return (
                " ".join(f"--camera {pair}" for pair in pairs)
                or f"--config FILE, with cameras = {{}} under {_ITS_SET}"
            )
        if isinstance(value, bool):  # `export` has no flag for it
            return f"--config FILE, with {key} = {as_toml(value)} under {_ITS_SET}"
        flag = f"--{key.replace('_', '-')}"
        if value is ...:
            return f"{flag} N"
        text = "x".join(map(str, value)) if isinstance(value, list) else str(value)
        return f"{flag} {shlex.quote(text)}"

    def under(self, key: str, value: Any) -> str:
        line = self.line(key, value)
        if self._name is None:
            return line
        return f"under [{self.table}], {line}"

    def convert(self, rules: Sequence[Mapping[str, Any]]) -> str:
        """The whole setting with these further rules, since TOML takes a key only once."""
        place = f"[sets.{self._name}]" if self._name else f"{_ITS_SET} in a file for --config"
        earlier = msgspec.to_builtins(self._settings.convert)
        instead = ", in place of its present rules" if earlier else ""
        return f"under {place}{instead}: convert = {as_toml([*earlier, *rules])}"

    def pad_to(self, width: int) -> str:
        if self._name is None:
            return f"--config FILE, with pad_to = {width} under {_ITS_SET}"
        return self.under("pad_to", width)

    def padding(self, width: int) -> str:
        place = "the set of a --config file" if self.are_flags else "the set"
        return f"To pad them with zeros, give {place} pad_to = {width}."

    def different_units(self, rules: Sequence[Mapping[str, Any]], odd: str) -> str:
        """`rules` would convert the episodes in other units, and the condition `odd` names them."""
        return (
            f'If the units are the same after all, give them units = "{SAME_UNITS}" in a rule of '
            "`convert`. Otherwise check that this is how they differ, and write "
            f"{self.convert(rules)}"
        )

    def condition(self, condition: str) -> str:
        where = self._settings.where.strip()
        return f"({where}) AND {condition}" if where else condition

    def narrow(self, condition: str) -> str:
        line = self.under("where", self.condition(condition))
        return f"Give each group a set of its own. For the first: {line}."

    def only(self, groups: Mapping[Any, Sequence[Candidate]]) -> str:
        first, *rest = groups.values()
        return self.narrow(by_ids(first, [one for group in rest for one in group]))


def by_ids(wanted: Sequence[Candidate], others: Sequence[Candidate]) -> str:
    """A condition on ids, which every source has: on how they start, where that is enough."""
    ids = [one.row.episode_id for one in wanted]
    starts = tuple(dict.fromkeys(re.sub(r"[^#/]*$", "", name) for name in ids))
    if any(one.row.episode_id.startswith(starts) for one in others):
        return f"episode_id IN ({', '.join(map(sql_literal, ids))})"
    conditions = " OR ".join(f"starts_with(episode_id, {sql_literal(start)})" for start in starts)
    return f"({conditions})"
