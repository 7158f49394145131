"""The rules of `convert` that would bring misfits to the units of the rest of their set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.remedies import by_ids
from robo_assets.sets.units import DEGREES, Change, Misfit

Rule = dict[str, Any]

_UNITS = {"radians_to_degrees": DEGREES, "degrees_to_radians": 1 / DEGREES}


def unit_rules(misfits: Sequence[Misfit], candidates: Sequence[Candidate]) -> list[Rule]:
    """Episodes that need the same rule share it."""
    rules: dict[str, Rule] = {}
    matched: dict[str, list[Candidate]] = defaultdict(list)
    for misfit in misfits:
        for rule in _rules(misfit):
            rules[repr(rule)] = rule
            matched[repr(rule)] += misfit.candidates
    return [{"where": only_these(matched[key], candidates)} | rule for key, rule in rules.items()]


def only_these(wanted: Sequence[Candidate], candidates: Sequence[Candidate]) -> str:
    ids = {one.row.episode_id for one in wanted}
    return by_ids(wanted, [one for one in candidates if one.row.episode_id not in ids])


def is_converted(misfit: Misfit) -> bool:
    """Whether a rule already changes one of its joints. A second rule may not."""
    for name, change in misfit.changes.items():
        wanted = change.scale != 1
        wanted[1:3] |= bool(change.calibration)
        for candidate in misfit.candidates:
            done = candidate.episode.signals[name].conversion
            if done and done.scale:
                changed = np.not_equal(done.scale, 1) | np.not_equal(done.offset, 0)
                if (changed & wanted).any():
                    return True
    return False


def _rules(misfit: Misfit) -> Iterator[Rule]:
    signals = misfit.candidates[0].episode.signals
    rules = {name: _rule(change, signals[name]) for name, change in misfit.changes.items()}
    is_unknown = signals[ACTION].control == "unknown"
    # Only positions lie around the middle of a servo's ticks.
    control = {"control": "absolute"} if is_unknown and "offset" in rules.get(ACTION, ()) else {}
    if STATE not in signals or rules.get(STATE) == rules.get(ACTION):
        yield rules[ACTION] | control
        return
    for name, rule in rules.items():
        yield rule | {"only": name} | (control if name == ACTION else {})


def _rule(change: Change, signal: Stream) -> Rule:
    dim = signal.recorded_dim or 0
    recorded = signal.names if len(signal.names) == dim else [str(at) for at in range(dim)]
    order = (signal.conversion and signal.conversion.order) or range(dim)
    names = [recorded[place] for place in order]
    is_scaled, has_names = change.scale != 1, len(set(recorded)) == dim
    calibration = [change.calibration] if change.calibration else []
    if not is_scaled.any():
        return {"units": change.calibration}
    for units, factor in _UNITS.items():
        if np.allclose(change.scale[is_scaled], factor) and (has_names or is_scaled.all()):
            rule: Rule = {"units": [units, *calibration] if calibration else units}
            skipped = [name for name, scaled in zip(names, is_scaled, strict=True) if not scaled]
            return rule | ({"skip": skipped} if skipped else {})
    rule = {}
    for key, values, neutral in (("scale", change.scale, 1), ("offset", change.offset, 0)):
        numbers = [float(f"{value:.9g}") for value in values]
        by_name = {name: its for name, its in zip(names, numbers, strict=True) if its != neutral}
        if len(set(numbers)) > 1:
            rule[key] = by_name if has_names else numbers
        elif by_name:
            rule[key] = numbers[0]
    return rule
