"""The list of all checks, and what they declare. Importing them loads no numpy."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from robo_assets.checks.check import Check
from robo_assets.checks.check import Measure as Measure
from robo_assets.core.digest import digest
from robo_assets.core.rules import Rule, rules_with

# Each is a file of this package. The catalog's columns and `robo-assets rules` have this order.
CHECKS = [
    "black_camera",
    "frozen_camera",
    "clock_gaps",
    "camera_skew",
    "actions",
    "dead_state",
    "lengths",
    "signature",
    "scores",
    "outlier",
]


def all_checks() -> dict[str, Check]:
    return {name: import_module(f"robo_assets.checks.{name}").CHECK for name in CHECKS}


def picture_checks() -> dict[str, Check]:
    """Those that need a camera's pictures."""
    return {name: check for name, check in all_checks().items() if check.monitor}


def measures() -> list[Measure]:
    return [measure for check in all_checks().values() for measure in check.measures]


def all_rules() -> list[Rule]:
    """Every kind of finding, whether a check gives it or other code does."""
    return rules_with(rule for check in all_checks().values() for rule in check.rules)


def with_meanings(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Adds the `meaning` of each row's `rule`. One that only an earlier release had gets None."""
    meanings = {rule.rule: rule.meaning for rule in all_rules()}
    return [row | {"meaning": meanings.get(row["rule"])} for row in rows]


def checks_version(checks: Mapping[str, Check] | None = None) -> str:
    """A digest that changes when the stored results of these checks, or of all, no longer hold."""
    chosen = all_checks() if checks is None else checks
    return digest({name: check.version for name, check in chosen.items()})
