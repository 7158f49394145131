"""A set's `convert`: turns the stated rules into an order, scales and offsets for each signal."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted, some
from robo_assets.episode.grippers import as_deltas
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Conversion, Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.convert_rules import ConvertRule, PerJoint
from robo_assets.sets.joints import are_named, names_as_read, plain_name
from robo_assets.sources.lerobot.arms import JOINTS

Rules = Mapping[int, ConvertRule]  # by their place in `convert`, from 1

_FACTORS = {"radians_to_degrees": 180 / math.pi, "degrees_to_radians": math.pi / 180}
_SO100 = {  # a scale and an offset
    "so100_old_to_new_degrees": {"shoulder_lift": (-1, 90), "elbow_flex": (1, -90)},
    "so100_new_to_old_degrees": {"shoulder_lift": (-1, 90), "elbow_flex": (1, 90)},
}


def convert_candidates(
    candidates: Sequence[Candidate],
    rules: Sequence[ConvertRule],
    matching: Callable[[str], set[str] | None],
    folder: Path,
) -> list[Finding]:
    """Puts conversions on their signals. `matching` gives a condition's ids, or None for all."""
    if not (rules and candidates):
        return []
    findings = []
    matched: dict[str, dict[int, ConvertRule]] = defaultdict(dict)
    in_set = {candidate.row.episode_id for candidate in candidates}
    for number, rule in enumerate(rules, 1):
        ids = _chosen(number, rule, matching, folder) or in_set
        for episode_id in ids:
            matched[episode_id][number] = rule
        if ids.isdisjoint(in_set):
            cause = f"Rule {number} of `convert` matches only episodes that the set leaves out."
            remedy = f"Check its `where`, {rule.where.strip()}, or take the rule out."
            findings.append(warning("convert_unused", folder, cause, remedy))

    changes: dict[str, dict[str, Any]] = {}  # a dataset's episodes share theirs
    sentences: dict[str, str] = {}
    done: Counter[tuple[str, str]] = Counter()
    for candidate in candidates:
        if not (own := matched.get(candidate.row.episode_id)):
            continue
        signals = candidate.episode.signals
        vectors = {name: signals[name] for name in (STATE, ACTION) if name in signals}
        key = repr([*own, *((name, *_layout(signal)) for name, signal in vectors.items())])
        if key not in changes:
            changes[key] = _Converter(candidate.row.episode_id, own, folder).changes(vectors)
        vectors = {name: replace(one, **changes[key][name]) for name, one in vectors.items()}
        candidate.episode = candidate.episode.with_signals((signals | vectors).values())
        if key not in sentences:
            names = {name: names_as_read(signal) for name, signal in vectors.items()}
            sentences[key] = described(candidate.episode, names)
            if torn := [
                name for name in vectors if signals[name].parts and not vectors[name].parts
            ]:
                cause = (
                    f"`order` tears the slices of the {' and '.join(torn)} of {candidate.dataset} "
                    "apart, so their names are dropped."
                )
                remedy = "To keep them for GR00T, keep each slice's joints together."
                findings.append(warning("slices_dropped", folder, cause, remedy))
        done[candidate.dataset, sentences[key]] += 1
    sizes = Counter(candidate.dataset for candidate in candidates)
    for (dataset, sentence), count in done.items():
        if sentence:
            cause = f"Converted {count:,} of {counted(sizes[dataset], 'episode')} of {dataset}."
            findings.append(info("joints_converted", folder, f"{cause} {sentence}"))
    return findings


def described(episode: Episode, names: Mapping[str, Sequence[str]]) -> str:
    """Its conversions in words, or nothing. `names` are those of each signal's joints, as read."""
    signals = defaultdict(list)
    for name, signal in episode.signals.items():
        if (conversion := signal.conversion) and (conversion.order or conversion.scale):
            joints = defaultdict(list)
            for place, pair in enumerate(zip(conversion.scale, conversion.offset, strict=True)):
                joints[pair].append(names[name][place] if names[name] else f"joint {place}")
            words = [
                ("every joint" if len(joints) == 1 else ", ".join(group))
                + f" times {scale:.9g}" * (scale != 1)
                + f" {'plus' if offset > 0 else 'minus'} {abs(offset):.9g}" * (offset != 0)
                for (scale, offset), group in joints.items()
                if (scale, offset) != (1, 0)
            ]
            places = ", ".join(map(str, conversion.order))
            words = [f"the recorded joints in the order {places}"] * bool(places) + words
            signals["; ".join(words)].append(name + " deltas" * (signal.control == "delta"))
    return " ".join(f"{' and '.join(its).capitalize()}: {text}." for text, its in signals.items())


def _layout(signal: Stream) -> tuple[object, ...]:
    """All of a signal that decides its conversion."""
    slices = signal.parts, signal.absolute_parts
    return signal.dim, signal.names, signal.control, signal.dtype, *slices


def _chosen(
    number: int, rule: ConvertRule, matching: Callable[[str], set[str] | None], folder: Path
) -> set[str] | None:
    try:
        ids = matching(rule.where)
    except BadInput as failure:
        found = failure.finding
        cause = found.cause.replace("The set's `where`", f"The `where` of `convert` rule {number}")
        raise BadInput(found.rule, folder, cause, found.remedy) from None
    if ids is not None and not ids:
        cause = f"Rule {number} of `convert` matches no episode: {rule.where.strip()}."
        remedy = "Mend its `where` by the catalog's `episodes`, or take the rule out."
        raise BadInput("convert_invalid", folder, cause, remedy)
    return ids


class _Misfit(Exception):
    """A cause and a remedy, of which the caller knows the rule and the episode."""


class _Converter:
    """Of one episode. Places count the joints as they are recorded."""

    def __init__(self, episode_id: str, rules: Rules, folder: Path) -> None:
        self._episode_id, self._rules, self._folder = episode_id, rules, folder

    def changes(self, signals: Mapping[str, Stream]) -> dict[str, dict[str, Any]]:
        """For each signal, the fields to replace."""
        signals = dict(signals)
        for number, rule in self._rules.items():
            with self._applying(number, rule.only or ACTION):
                if rule.only and rule.only not in signals:
                    raise _Misfit("It has none.", "Narrow the rule's `where`.")
                known = signals[ACTION].control
                if rule.control and known not in ("unknown", rule.control):
                    cause = f"Its source or an earlier rule says {known}, not {rule.control}."
                    raise _Misfit(cause, "Leave `control` out, or narrow the rule's `where`.")
                if rule.control == "delta" and known != "delta":
                    signals[ACTION] = as_deltas(signals[ACTION])
                signals[ACTION] = replace(signals[ACTION], control=rule.control or known)
        for number, rule in self._rules.items():
            if rule.grippers is not None:
                with self._applying(number, ACTION):
                    signals[ACTION] = _with_grippers(signals[ACTION], rule.grippers)
        return {name: self._changes(name, one, len(signals) == 1) for name, one in signals.items()}

    def _changes(self, name: str, signal: Stream, is_alone: bool) -> dict[str, Any]:
        rules = {number: rule for number, rule in self._rules.items() if rule.only in (None, name)}
        joints = _Joints(signal)
        order, parts, ordered_by = joints.places, signal.parts, 0
        for number, rule in rules.items():
            if rule.order:
                with self._applying(number, name):
                    stated = joints.order(rule.order)
                    if ordered_by and stated != order:
                        raise _contradiction(ordered_by, "gives it another order")
                    order, parts, ordered_by = stated, joints.moved_parts(stated), number

        scale, offset = np.ones(len(order)), np.zeros(len(order))
        changed_by = np.zeros(len(order), int)
        for number, rule in rules.items():
            with self._applying(number, name):
                factors, shifts = joints.scales_and_offsets(rule, order)
                if name == ACTION and shifts.any():
                    shifts = np.where(joints.absolute(), shifts, 0)
                    if (rule.only or is_alone) and (factors == 1).all() and not shifts.any():
                        raise _Misfit("Deltas take no offset.", "Leave `offset` out.")
                changed = (factors != 1) | (shifts != 0)
                if twice := np.flatnonzero(changed & (changed_by > 0)).tolist():
                    fault = f"also converts {joints.names[twice[0]]}"
                    raise _contradiction(changed_by[twice[0]], fault)
                scale[changed], offset[changed] = factors[changed], shifts[changed]
                changed_by[changed] = number

        conversion = Conversion(
            order=tuple(order) if order != joints.places else (),
            scale=tuple(scale[order].tolist()) if changed_by.any() else (),
            offset=tuple(offset[order].tolist()) if changed_by.any() else (),
        )
        is_whole = changed_by.any() and np.dtype(signal.dtype).kind != "f"
        return {
            "conversion": None if conversion == Conversion() else conversion,
            "parts": parts,
            "absolute_parts": signal.absolute_parts,
            "control": signal.control,
            "dtype": "float32" if is_whole else signal.dtype,
        }

    @contextmanager
    def _applying(self, number: int, signal: str) -> Iterator[None]:
        try:
            yield
        except _Misfit as range_problem:
            cause, remedy = range_problem.args
            subject = f"Rule {number} of `convert` does not fit the {signal} of {self._episode_id}."
            raise BadInput("convert_invalid", self._folder, f"{subject} {cause}", remedy) from None


def _with_grippers(action: Stream, names: Sequence[str]) -> Stream:
    if action.control != "delta":
        cause = f"`grippers` is for deltas, and its kind is {action.control}."
        raise _Misfit(cause, 'Add control = "delta" if that is true, or leave `grippers` out.')
    joints = _Joints(action)
    return as_deltas(action, [place for name in names for place in joints.find(name)])


def _contradiction(earlier: int, fault: str) -> _Misfit:
    remedy = "Narrow one rule's `where`, or state both changes in one rule."
    return _Misfit(f"Rule {earlier} {fault}.", remedy)


class _Joints:
    """Finds what a rule names in one signal."""

    def __init__(self, signal: Stream) -> None:
        self._signal = signal
        self.places = list(range(signal.dim or 0))
        has_names = len(signal.names) == signal.dim
        self.names = list(signal.names if has_names else map(str, self.places))
        self._plain = [plain_name(name) for name in self.names]

    def find(self, name: str) -> list[int]:
        """A joint's place, or a slice's places."""
        found = [place for place in self.places if self.names[place] == name]
        found = found or [place for place in self.places if self._plain[place] == plain_name(name)]
        if len(found) > 1:
            raise _Misfit(f"Several joints are called {name!r}.", "Give the name in full.")
        if found or name in self._signal.parts:
            return found or list(range(*self._signal.parts[name]))
        hint = did_you_mean(name, {*self._plain, *self._signal.parts})
        remedy = f"{hint} `only` keeps a rule to the state or to the action."
        raise _Misfit(f"It has no joint {name!r}, but {some(self.names, 20)}.", remedy)

    def order(self, names: Sequence[str]) -> list[int]:
        order = [place for name in names for place in self.find(name)]
        counts = Counter(order)
        if wrong := [self.names[place] for place in self.places if counts[place] != 1]:
            cause = f"`order` leaves out or repeats {some(wrong, 12)}."
            raise _Misfit(cause, "Name each joint once.")
        return order

    def moved_parts(self, order: Sequence[int]) -> dict[str, tuple[int, int]]:
        """None are left if the order tears one apart."""
        parts = self._signal.parts
        if not self._signal.absolute_parts and any(
            name in self._plain and name not in self._plain[start:end]
            for name, (start, end) in parts.items()
        ):
            return parts  # these are the robot's usual ones, and never told the recorded order
        moved = {}
        for name, (start, end) in parts.items():
            places = sorted(map(order.index, range(start, end)))
            if places[-1] - places[0] >= end - start:
                if self._signal.absolute_parts:
                    cause = f"`order` tears the slice {name} apart, and slices tell its deltas."
                    raise _Misfit(cause, "Keep each slice's joints together.")
                return {}
            moved[name] = places[0], places[-1] + 1
        return moved

    def absolute(self) -> NDArray[np.bool_]:
        """Which joints of an action can take an offset."""
        if self._signal.control == "unknown":
            raise _Misfit(
                "An offset never applies to deltas, and its source does not say what they are.",
                'Add control = "absolute" or control = "delta" to the rule.',
            )
        absolute = np.full(len(self.places), self._signal.control == "absolute")
        for part in self._signal.absolute_parts:
            absolute[slice(*self._signal.parts[part])] = True
        return absolute

    def scales_and_offsets(
        self, rule: ConvertRule, order: Sequence[int]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        scale, offset = np.ones(len(order)), np.zeros(len(order))
        for change in rule.unit_changes:
            scale, offset = scale * _FACTORS.get(change, 1), offset * _FACTORS.get(change, 1)
            for joint, (factor, shift) in _SO100.get(change, {}).items():
                places = self._so100(joint, order)
                scale[places] *= factor
                offset[places] = offset[places] * factor + shift
        factors = self._per_joint("scale", rule.scale, 1, order)
        scale *= factors
        offset = offset * factors + self._per_joint("offset", rule.offset, 0, order)
        skipped = [place for name in rule.skip for place in self.find(name)]
        scale[skipped], offset[skipped] = 1, 0
        return scale, offset

    def _so100(self, joint: str, order: Sequence[int]) -> list[int]:
        if places := [place for place in self.places if self._plain[place].endswith(joint)]:
            return places  # of two arms, too
        if len(order) == len(JOINTS) and not are_named(self.names):
            return [order[JOINTS.index(joint)]]
        cause = f"It has no joint {joint}, but {some(self.names, 20)}."
        raise _Misfit(cause, "Narrow the rule's `where` to SO arms, or state `scale` and `offset`.")

    def _per_joint(
        self, key: str, stated: PerJoint | None, neutral: float, order: Sequence[int]
    ) -> NDArray[np.float64]:
        values = np.full(len(order), neutral, np.float64)
        by_name = f"Give it by name, as {key} = {{ {self._plain[0]} = … }}."
        if isinstance(stated, dict):
            for name, value in stated.items():
                values[self.find(name)] = value
        elif isinstance(stated, list) and len(stated) != len(order):
            cause = f"`{key}` has {counted(len(stated), 'number')} for {len(order)} joints."
            raise _Misfit(cause, f"{by_name} Or give one for each of {some(self.names, 20)}.")
        elif isinstance(stated, list) and order != self.places:
            raise _Misfit(f"It is reordered, so the list `{key}` could mean either order.", by_name)
        elif stated is not None:
            values[:] = stated
        return values
