"""Keeps a rename from changing which rules of `convert` and `weights` a recording falls under.

A rule's `where` often names a dataset. Once that has another name, the set may still take its
recordings, and would give them in other units or with other weights.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Manifest
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.convert_rules import ConvertRule
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.weight_rules import WeightRule

RULE_MATCHES = "rule_matches"  # where a set's record keeps them

Matching = Callable[[str], set[str] | None]

_HASH_DIGITS = 12


def rule_matches(
    settings: SetSettings, candidates: Sequence[Candidate], matching: Matching
) -> dict[str, Any]:
    """By key: a digest of its rules, and by id each recording's hash and its rules' numbers."""
    stated: Mapping[str, Sequence[ConvertRule | WeightRule]] = {
        "convert": settings.convert,
        "weights": settings.weights,
    }
    matches = {}
    for key, rules in stated.items():
        if not rules:
            continue
        chosen = [matching(rule.where) for rule in rules]
        episodes = {}
        for one in candidates:
            name = one.row.episode_id
            numbers = [n for n, ids in enumerate(chosen, 1) if ids is None or name in ids]
            episodes[name] = [(one.trajectory_hash or "")[:_HASH_DIGITS], numbers]
        matches[key] = {"rules": digest(msgspec.to_builtins(rules)), "episodes": episodes}
    return matches


def require_same_matches(now: Mapping[str, Any], previous: Manifest | None, folder: Path) -> None:
    """Rules that have been changed since the `previous` build are meant as they stand."""
    earlier = previous.memory.get(RULE_MATCHES, {}) if previous else {}
    for key in sorted(now.keys() & earlier.keys()):
        if now[key]["rules"] != earlier[key]["rules"]:
            continue
        before, after = earlier[key]["episodes"], now[key]["episodes"]
        left: dict[str, list[tuple[str, list[int]]]] = {}
        for name, (content, numbers) in before.items():
            if content and (name not in after or after[name][0] != content):
                left.setdefault(content, []).append((name, numbers))
        for name, (content, numbers) in after.items():
            is_new_here = name not in before or before[name][0] != content
            former = left.get(content, []) if is_new_here else []
            if former and all(numbers != its for _, its in former):
                raise _moved(key, *former[0], name, numbers, folder)


def _moved(
    key: str, old_id: str, before: list[int], new_id: str, after: list[int], folder: Path
) -> BadInput:
    number = min({*before} ^ {*after})
    change = "no longer matches it" if number in before else "has come to match it"
    cause = f"{old_id} is now {new_id}, and rule {number} of `{key}` {change}."
    remedy = (
        "Mend the rule's `where` for the new id. If the change is meant, reword that `where` or "
        "take the rule out."
    )
    return BadInput("rule_match_changed", folder, cause, remedy)
