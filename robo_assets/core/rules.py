"""Every kind of finding, as rules.toml lists them."""

import tomllib
from pathlib import Path
from typing import NamedTuple


class Rule(NamedTuple):
    topic: str
    rule: str
    severity: str  # "varies" where the case decides
    meaning: str


def all_rules() -> list[Rule]:
    topics = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        Rule(topic, name, *entry)
        for topic, rules in topics.items()
        for name, entry in rules.items()
    ]
