"""The kinds of finding. rules.toml lists all but those that a check declares."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Rule(NamedTuple):
    topic: str
    rule: str
    severity: str  # "varies" where the case decides
    meaning: str


def rules_with(declared: Iterable[Rule]) -> list[Rule]:
    """Those of rules.toml and the `declared` ones, by topic."""
    topics = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    by_topic = {
        topic: [Rule(topic, name, *entry) for name, entry in rules.items()]
        for topic, rules in topics.items()
    }
    for rule in declared:
        by_topic.setdefault(rule.topic, []).append(rule)
    return [rule for rules in by_topic.values() for rule in rules]
