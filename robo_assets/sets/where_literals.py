"""The values of a column that a set's `where` asks for by name."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb


def values_taken(where: str, column: str) -> set[str]:
    """Those in `column = 'a'` and `column IN ('a', 'b')`, unless under NOT or in a function."""
    if column not in where.lower():
        return set()
    with duckdb.connect() as connection:
        query = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [f"SELECT {where}"])
        [(parsed,)] = query.fetchall()
    statements = json.loads(parsed).get("statements", ())
    conditions = (node for one in statements for node in one["node"].get("select_list", ()))
    return {value for node in conditions for value in _values(node, column)}


def _values(node: dict[str, Any], column: str) -> Iterator[str]:
    match node["type"]:
        case "CONJUNCTION_AND" | "CONJUNCTION_OR":
            for child in node["children"]:
                yield from _values(child, column)
            return
        case "COMPARE_EQUAL" | "COMPARE_NOT_DISTINCT_FROM":
            operands = [node["left"], node["right"]]
        case "COMPARE_IN":
            operands = node["children"]
        case _:
            return
    if any(one.get("column_names", [""])[-1].lower() == column for one in operands):
        yield from (_text(one) for one in operands if one["type"] == "VALUE_CONSTANT")


def _text(constant: dict[str, Any]) -> str:
    """DuckDB's releases store a literal in one of two ways."""
    if "literal" in constant:
        return str(constant["literal"].get("text"))
    return str(constant["value"].get("value"))
