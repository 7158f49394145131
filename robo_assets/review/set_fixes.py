"""A set's remedies as data, so that the page can offer a button for each."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from robo_assets.core.findings import Finding
from robo_assets.sets.convert_rules import SAME_UNITS
from robo_assets.sets.remedies import UNKNOWN, Remedies
from robo_assets.sets.settings import SetSettings


class Fix(Struct, frozen=True, omit_defaults=True):
    """One change to the form. Each kind adds to what the form holds, whatever was tried before."""

    words: str
    values: dict[str, Any] = {}  # keys that it sets
    rules: list[dict[str, Any]] = []  # further ones for `convert`
    condition: str = ""  # that the episodes must meet too
    asks_for: str = ""  # a key whose value only the user knows

    def applied_to(self, settings: SetSettings) -> SetSettings:
        """For a trial, which narrows by ids and not by `condition`."""
        table = msgspec.to_builtins(settings)
        table |= self.values | {"convert": [*table["convert"], *self.rules]}
        return msgspec.convert(table, SetSettings)


class OfferedRemedies(Remedies):
    """Words each remedy as the command line does, and remembers what that text would change."""

    def __init__(self, name: str, settings: SetSettings) -> None:
        super().__init__(name, settings)
        self._offered: dict[str, list[Fix]] = {}  # by their text

    def fixes_for(self, finding: Finding) -> list[Fix]:
        """In the order in which its remedy names them."""
        fixes: dict[str, Fix] = {}
        named = (text for text in self._offered if text in finding.remedy)
        for text in sorted(named, key=finding.remedy.index):
            fixes |= {fix.words: fix for fix in self._offered[text]}
        return list(fixes.values())

    def line(self, key: str, value: Any) -> str:
        text = super().line(key, value)
        # The page has better ways to narrow a set, and to match cameras that names cannot.
        if key == "where" or value == {"scene": [UNKNOWN]}:
            return text
        return self._offer(text, _setting(key, value))

    def padding(self, width: int) -> str:
        return self._offer(super().padding(width), _setting("pad_to", width))

    def convert(self, rules: Sequence[Mapping[str, Any]]) -> str:
        words = "; ".join(dict.fromkeys(map(_rule_words, rules)))
        fix = Fix(words[:1].upper() + words[1:], rules=[dict(rule) for rule in rules])
        return self._offer(super().convert(rules), fix)

    def different_units(self, rules: Sequence[Mapping[str, Any]], odd: str) -> str:
        text = super().different_units(rules, odd)
        same = Fix("They are in the same units", rules=[{"where": odd, "units": SAME_UNITS}])
        return self._offer(text, *self._offered[super().convert(rules)], same)

    def _offer(self, text: str, *fixes: Fix) -> str:
        self._offered[text] = list(fixes)
        return text


def _setting(key: str, value: Any) -> Fix:
    if value is ... or value == UNKNOWN:
        return Fix("Give the task" if key == "task" else "Give the recorded rate", asks_for=key)
    match key, value:
        case "cameras", _:
            words = "Match them by their names" if value else "Do without pictures"
        case "size", [height, width]:
            words = f"Fit the pictures to {height} high and {width} wide"
        case "fps", _:
            words = f"Use {value:g} steps a second"
        case "pad_to", _:
            words = f"Pad states and actions to {value} numbers"
        case "pairing", _:
            words = f"Pair each action with what was seen {value} it"
        case "replay", _:
            words = "Render the simulated demos"
        case _:
            words = f"Set {key} to {value}"
    return Fix(words, values={key: value})


def _rule_words(rule: Mapping[str, Any]) -> str:
    subject = f"their {rule['only']}" if "only" in rule else "them"
    if units := rule.get("units"):
        changes = ", then ".join([units] if isinstance(units, str) else units)
        return f"convert {subject} from {changes.replace('_', ' ').replace('so100', 'SO-100')}"
    if "scale" in rule or "offset" in rule:
        return f"scale {subject} to the others' ranges"
    if "order" in rule:
        return "put the joints in one order"
    if "grippers" in rule:
        return f"take {', '.join(rule['grippers']) or 'no joint'} for the gripper"
    return f"say that the actions are {rule['control']}"
