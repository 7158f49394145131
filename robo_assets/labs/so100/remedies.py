"""The config lines or flags that would mend an SO-100 set."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from robo_assets.core.recipe import Scope
from robo_assets.labs.so100.settings import So100SetTable, So100Settings
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings

_ORDINARY_SET = "in an ordinary set, under [sets.<name>]"


class So100Remedies(Remedies):
    """An SO-100 set converts nothing, so what needs `convert` needs an ordinary set."""

    can_pad = False
    convert_setting = "the `convert` of a set under [sets.<name>]"

    def __init__(self, scope: Scope[So100Settings], name: str, settings: SetSettings) -> None:
        super().__init__(name, settings)
        has_table = name in scope.settings.sets
        # A new table [so100.sets.all] would make `all` a named set, which keeps no group.
        self.table = f"so100.sets.{name}" if has_table else "so100"
        is_convert = scope.settings.flat and scope.variant.startswith("convert")
        self._has_where_flag = is_convert and not has_table

    def line(self, key: str, value: Any) -> str:
        if key == "where" and self._has_where_flag:
            return f"--where {shlex.quote(value)}"
        return super().line(key, value)

    def under(self, key: str, value: Any) -> str:
        if key == "where" and self._has_where_flag:
            return self.line(key, value)
        if key == "size":
            height, width = value
            return f"{self.under('height', height)} and {self.line('width', width)}"
        if key not in So100SetTable.__struct_fields__:
            return f"{_ORDINARY_SET}: {self.line(key, value)}"
        return super().under(key, value)

    def convert(self, rules: Sequence[Mapping[str, Any]]) -> str:
        return self.under("convert", list(rules))

    def different_units(self, rules: Sequence[Mapping[str, Any]], odd: str) -> str:
        where = "--where" if self._has_where_flag else "`where`"
        return (
            "A set under [sets.<name>] can `convert` them. If the units are the same after all, "
            f"name all the `joint_units` to take in {where}. To leave them out, write "
            + self.under("where", self.condition(f"NOT {odd}"))
        )
