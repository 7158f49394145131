"""Joins the tables of a pipeline that has several, as LeRobot has [lerobot] and [so100]."""

from collections.abc import Mapping
from typing import Any

from robo_assets.core.errors import UsageError
from robo_assets.core.old_names import OLD_TABLE
from robo_assets.core.recipe import Pipeline

Table = dict[str, Any]


def joined(pipeline: Pipeline, tables: Mapping[str, Table], file: str, version: int) -> Table:
    """One table with the keys and the variants of all. Each of `tables` is valid by itself."""
    table_of = {key: name for name, keys in pipeline.tables.items() for key in keys}

    def join(parts: Mapping[str, Table], suffix: str) -> Table:
        """`suffix` follows each table's name in its heading."""
        values: Table = {}
        for name, part in parts.items():
            for key in (key for key in part if key != "variants"):
                here, there = f"[{name}{suffix}]", f"[{table_of[key]}{suffix}]"
                if table_of[key] == name:
                    values[key] = part[key]
                elif key in parts.get(table_of[key], {}):
                    raise UsageError(
                        f"{file}: {key} is under both {there} and {here}. Keep it under {there}."
                    )
                elif version == 1 and name == OLD_TABLE:  # it held every key then
                    values[key] = part[key]
                else:
                    raise UsageError(f"{file} {here}: {key} belongs under {there}. Move it there.")
        return values

    overlays: dict[str, dict[str, Table]] = {}  # by variant, and then by table
    for name, table in tables.items():
        for variant, overlay in table.get("variants", {}).items():
            overlays.setdefault(variant, {})[name] = overlay
    whole = join(tables, "")
    if overlays:
        whole["variants"] = {name: join(overlays[name], f".variants.{name}") for name in overlays}
    return whole
