"""Whether a set's episodes have the same joints in the same places."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from robo_assets.core.findings import Finding, warning
from robo_assets.episode.grippers import is_gripper
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Stream
from robo_assets.readers import reader_class
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import describe_groups, grouped, mixed_set, without_conflicts
from robo_assets.sets.joints import are_misplaced, are_named, names_as_read, plain_name
from robo_assets.sets.remedies import Remedies, by_ids

Names = tuple[str, ...]
Groups = Mapping[Names, Sequence[Candidate]]


def take_one_order(candidates: Sequence[Candidate]) -> None:
    """Joints that are read by name, as a bag's are, take the order that the other episodes have."""
    alike: dict[tuple[str, frozenset[str]], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        for name, signal in candidate.episode.signals.items():
            if signal.names:
                alike[name, frozenset(signal.names)].append(candidate)
    for (name, _), group in alike.items():
        signals = [candidate.episode.signals[name] for candidate in group]
        if len({tuple(signal.names) for signal in signals}) == 1:
            continue
        fixed = (signal for signal in signals if not _in_order(signal, signal.names))
        order = next(fixed, signals[0]).names
        for candidate, signal in zip(group, signals, strict=True):
            own = candidate.episode.signals | {name: _in_order(signal, order) or signal}
            candidate.episode = candidate.episode.with_signals(own.values())


def _in_order(signal: Stream, names: Sequence[str]) -> Stream | None:
    return reader_class(signal.data.reader).in_order(signal, names)


def require_same_order(
    signal: str, candidates: Sequence[Candidate], folder: Path, remedies: Remedies
) -> None:
    """Refuses episodes that have the same joints, or the same slices, in another order."""
    for names_of in (_plain_names, _slice_names):
        groups = _by_names(signal, candidates, names_of)
        unordered = {frozenset(names) for names in groups}
        if len(unordered) < len(groups):
            fault = f"the same joints of the {signal} in another order"
            remedy = remedies.only(groups)
            if rule := _reordering_rule(signal, groups, names_of):
                remedy = f"To put them in one order, write {remedies.convert([rule])}. Or: {remedy}"
            agreeing = without_conflicts(groups, _are_reordered)
            raise mixed_set(folder, fault, _described(groups), remedy, agreeing)


def compare_joints(
    signal: str, candidates: Sequence[Candidate], folder: Path, remedies: Remedies
) -> list[Finding]:
    """Refuses joints whose names contradict each other, and warns of names that only differ."""
    _require_one_gripper_sense(signal, candidates, folder, remedies)
    groups = _by_names(signal, candidates, joint_names)
    if any(are_misplaced(one, other) for one, other in combinations(groups, 2)):
        fault = f"other joints in the same places of the {signal}"
        remedy = (
            f"If they are the same joints, give them one `order` in {remedies.convert_setting}. "
            f"Or: {remedies.only(groups)}"
        )
        agreeing = without_conflicts(groups, are_misplaced)
        raise mixed_set(folder, fault, _described(groups), remedy, agreeing)
    if len(groups) < 2:
        return []
    cause = f"The {signal}'s joints are pooled by position. {describe_groups(_described(groups))}"
    remedy = "Check that they are the same joints in the same order."
    return [warning("set_joint_names", folder, cause, remedy)]


def _require_one_gripper_sense(
    signal: str, candidates: Sequence[Candidate], folder: Path, remedies: Remedies
) -> None:
    """A rule that scales an episode's values is the user's word that they now agree."""
    signals = ((one, one.episode.signals[signal].conversion) for one in candidates)
    as_recorded = [one for one, conversion in signals if not (conversion and conversion.scale)]
    groups = _by_names(signal, as_recorded, _gripper_senses)
    if ("opens",) in groups and ("closes",) in groups:
        described = {f"Its name says that a larger value {s[0]} it": groups[s] for s in groups if s}
        remedy = (
            f"Give one of them a `scale` and an `offset` in {remedies.convert_setting}. "
            f"Or: {remedies.only(groups)}"
        )
        agreeing = without_conflicts(
            groups, lambda one, other: bool(one and other and one != other)
        )
        raise mixed_set(folder, f"opposite grippers in the {signal}", described, remedy, agreeing)


def _gripper_senses(signal: Stream) -> Names:
    grippers = " ".join(filter(is_gripper, (*names_as_read(signal), *signal.parts))).lower()
    senses = [sense for word, sense in (("open", "opens"), ("clos", "closes")) if word in grippers]
    return tuple(senses) if len(senses) == 1 else ()


def _reordering_rule(
    signal: str, groups: Groups, names_of: Callable[[Stream], Names]
) -> dict[str, object] | None:
    """The `convert` rule that gives the others the commonest order, where names can tell it."""
    order = next(names for names in groups if _other_orders(names, groups))
    has_repeated_names = len(set(order)) < len(order)
    if signal not in (STATE, ACTION) or has_repeated_names:
        return None
    odd_orders = _other_orders(order, groups)
    moved = [one for names in odd_orders for one in groups[names]]
    kept = [one for names in groups if names not in odd_orders for one in groups[names]]
    rule: dict[str, object] = {"where": by_ids(moved, kept), "order": order}
    for candidate in (*moved, *groups[order]):
        signals = candidate.episode.signals
        if STATE in signals and names_of(signals[STATE]) != names_of(signals[ACTION]):
            rule["only"] = signal
    return rule


def _other_orders(order: Names, groups: Groups) -> list[Names]:
    return [names for names in groups if _are_reordered(names, order)]


def _are_reordered(names: Names, others: Names) -> bool:
    return names != others and set(names) == set(others)


def _by_names(
    signal: str, candidates: Sequence[Candidate], names_of: Callable[[Stream], Names]
) -> Groups:
    """`names_of` looks only at a signal's names, slices and conversion, which few differ in."""
    known: dict[object, Names] = {}

    def names(candidate: Candidate) -> Names:
        own = candidate.episode.signals[signal]
        key = (*own.names,), (*own.parts.items(),), own.conversion, own.shape
        if key not in known:
            known[key] = names_of(own)
        return known[key]

    return grouped(candidates, names)


def _described(groups: Groups) -> dict[str, Sequence[Candidate]]:
    return {", ".join(names) or "unnamed": group for names, group in groups.items()}


def joint_names(signal: Stream) -> Names:
    """The joints' names. There are none where the joints are unnamed or only numbered."""
    return _plain_names(signal) if are_named(signal.names) else ()


def _plain_names(signal: Stream) -> Names:
    return tuple(map(plain_name, names_as_read(signal)))


def _slice_names(signal: Stream) -> Names:
    """The names of the signal's slices, in the order in which the slices lie."""
    return tuple(sorted(signal.parts, key=lambda name: signal.parts[name]))
