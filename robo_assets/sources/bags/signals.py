"""The state, the action and the further columns: which value of which track each number is."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.names import counted, some
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.bags.fields import NOT_DATA, members
from robo_assets.sources.bags.holding import holds
from robo_assets.sources.bags.references import CORRECT_IT, Reference, resolved
from robo_assets.sources.bags.scanning import BagLog
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.bags.tracks import Track
from robo_assets.table.mapping import ITS_TABLE

_POSITIONS = re.compile(r"(.*\.)?positions?")


class Value(NamedTuple):
    """One number of a signal."""

    reference: Reference
    key: str  # among its field's values
    track: Track
    joint: str = ""  # its name, if it is a joint's


@dataclass(frozen=True)
class Signal:
    values: Sequence[Value]
    names: Sequence[str]  # empty for an array whose values have none
    dtype: str

    @property
    def references(self) -> list[Reference]:
        return list({value.reference.text: value.reference for value in self.values}.values())

    @property
    def is_joint_positions(self) -> bool:
        return all(one.joint and _POSITIONS.fullmatch(one.reference.field) for one in self.values)


class Signals:
    """Of one bag, by its mapping. Raises BadInput where they do not fit each other."""

    def __init__(self, bag: BagLog, mapping: BagMapping) -> None:
        self._bag, self._mapping = bag, mapping
        self._tracks: dict[tuple[str, bytes], Track] = {}
        self.unchosen_joints: list[str] = []
        self.changes: list[str] = []
        action = mapping.action if isinstance(mapping.action, list) else ()
        named = {STATE: mapping.state or (), ACTION: action}
        named |= {column: [text] for column, text in (mapping.columns or {}).items()}
        values = {name: list(self._values(name, texts)) for name, texts in named.items() if texts}
        seen = (value.joint for own in values.values() for value in own if value.joint)
        self._joints = mapping.joints or list(dict.fromkeys(seen))
        self.by_name = {name: self._signal(name, own) for name, own in values.items()}
        self._require_given_joints(values.get(STATE, []) + values.get(ACTION, []))

    @property
    def tracks(self) -> list[Track]:
        used = (value.track for signal in self.by_name.values() for value in signal.values)
        return list(dict.fromkeys(used))

    def _values(self, signal: str, texts: Sequence[str]) -> Iterator[Value]:
        for text in texts:
            reference = resolved(self._bag, text)
            field = reference.log.fields[reference.field]
            keys = list(dict.fromkeys(key for layout in field.layouts for key in layout))
            self._require_values(reference, keys)
            joints = self._joint_names(reference, keys)
            layouts = {key: [n for own, n in field.layouts.items() if key in own] for key in keys}
            groups = defaultdict(list)
            for key in keys:
                groups[tuple(layouts[key])].append(key)
            tracks = {
                group: self._track(reference, group, own if len(groups) > 1 else [], signal)
                for group, own in groups.items()
            }
            for key, joint in zip(keys, joints, strict=True):
                yield Value(reference, key, tracks[tuple(layouts[key])], joint)

    def _track(
        self, reference: Reference, layouts: Sequence[int], keys: Sequence[str], signal: str
    ) -> Track:
        field = reference.log.fields[reference.field]
        numbers = np.flatnonzero(np.isin(np.frombuffer(field.layout_of, np.int64), layouts))
        if (key := (reference.topic, numbers.tobytes())) not in self._tracks:
            name = f"{reference.topic} ({some(keys)})" if keys else reference.topic
            track = self._tracks[key] = Track(name, reference.log, numbers)
            is_measured = signal == STATE and ("joints" in field.kinds or len(self._tracks) == 1)
            values = field.single_values if len(field.single_values) == len(numbers) else ()
            verdict = holds(track, values, self._mapping, is_measured=is_measured)
            track.holds, track.may_have_died = verdict is not False, verdict is None
        return self._tracks[key]

    def _require_values(self, reference: Reference, keys: Sequence[str]) -> None:
        field, present = reference.log.fields[reference.field], members(reference.log.first_fields)
        if not keys:
            others = [name for name in present or () if name not in NOT_DATA]
            fault = (
                f"is absent or empty in every message, which has {some(others, 12) or 'no field'}"
            )
            raise self._refusal(reference, fault, CORRECT_IT)
        for child, frames in field.frames.items():
            if len(frames) > 1:
                fault = f"is given {f'for {child} ' * bool(child)}in {some(sorted(frames))}"
                remedy = "Where these are several bodies, name one, as in /tf.hand.translation."
                raise self._refusal(reference, f"{fault}, which are different frames", remedy)
        widths = sorted({len(layout) for layout in field.layouts if layout})
        if field.kinds & {"places", "unnamed joints"} and (len(widths) > 1 or len(field.kinds) > 1):
            counts = " or ".join(map(str, widths))
            fault = f"has {counts} values, and not every message says which is which"
            raise self._refusal(reference, fault, "Record it with names, or exclude the bag.")

    def _joint_names(self, reference: Reference, keys: Sequence[str]) -> Sequence[str]:
        """For each key, or "" where it is no joint's."""
        kinds = reference.log.fields[reference.field].kinds
        given = (self._mapping.array_names or {}).get(reference.text)
        if (
            given is None
            and "unnamed joints" in kinds
            and len(self._mapping.joints or ()) == len(keys)
        ):
            self.changes.append(
                f"{reference.text} has no names, and is taken to be in the order of `joints`."
            )
            given = self._mapping.joints
        if "joints" in kinds:
            return keys
        if given is None and "unnamed joints" not in kinds:
            return [""] * len(keys)
        if given is None or len(given) != len(keys):
            line = f'{ITS_TABLE}.array_names = {{ "{reference.text}" = ["…"] }}'
            fault = f"has {counted(len(keys), 'value')}, and its messages do not name them"
            raise self._refusal(reference, fault, f"Give a name to each, {line}")
        return given

    def _signal(self, name: str, values: Sequence[Value]) -> Signal:
        order = {joint: place for place, joint in enumerate(self._joints)}
        unchosen = [value for value in values if value.joint and value.joint not in order]
        if name in (STATE, ACTION) or len(unchosen) < len(values):
            self.unchosen_joints += (f"{one.reference.text}.{one.joint}" for one in unchosen)
            values = [value for value in values if not value.joint or value.joint in order]
        if not values:
            raise self._refusal(unchosen[0].reference, "has none of `joints`", CORRECT_IT)
        joints = [value.joint for value in values]
        texts = list(dict.fromkeys(value.reference.text for value in values))
        is_all_joints = all(joints) and len(set(joints)) == len(joints)
        values = sorted(
            values,
            key=lambda one: (
                0 if is_all_joints else texts.index(one.reference.text),
                order.get(one.joint, 0),
            ),
        )
        return Signal(values, _names(values), self._dtype(name, values))

    def _dtype(self, signal: str, values: Sequence[Value]) -> str:
        types = {
            own for one in values for own in one.reference.log.fields[one.reference.field].types
        }
        is_vector = signal in (STATE, ACTION)
        if types == {str} and len(values) == 1 and not is_vector:
            return "string"
        if not types <= {bool, int, float}:
            fault = f"is not all numbers, as {signal} must be"
            raise self._refusal(values[0].reference, fault, CORRECT_IT)
        if is_vector:
            return "float32"
        if float not in types and any(
            one.reference.log.fields[one.reference.field].exceeds_int64 for one in values
        ):
            return "uint64"
        return "float64" if float in types else "int64" if int in types else "bool"

    def _require_given_joints(self, values: Sequence[Value]) -> None:
        present = list(dict.fromkeys(value.joint for value in values if value.joint))
        of_first = {value.joint for value in next(iter(self.by_name.values())).values}
        wanted = self._mapping.joints or ()
        if absent := [joint for joint in wanted if joint not in (of_first - {""} or present)]:
            has = f"It has {some(present, 30)}." if present else "No message names any."
            cause = f"`joints` names {some(absent)}, which its state lacks. {has}"
            raise BadInput("bag_field", self._bag.paths[0], cause, CORRECT_IT)

    def _refusal(self, reference: Reference, fault: str, remedy: str) -> BadInput:
        return BadInput("bag_field", self._bag.paths[0], f"{reference.text} {fault}.", remedy)


def _names(values: Sequence[Value]) -> list[str]:
    """As short as they can be while they tell all values apart."""
    has_one_field = len({value.reference.text for value in values}) == 1
    if has_one_field and all(value.key.isdigit() and not value.joint for value in values):
        return []

    def whole(value: Value) -> str:
        text = value.reference.text.strip("/").replace("/", "_")
        return ".".join(filter(None, (text, value.joint or value.key)))

    def with_field(value: Value) -> str:
        return f"{value.joint}.{value.reference.field}" if value.joint else whole(value)

    short = [one.joint or (has_one_field and one.key) or whole(one) for one in values]
    choices = (short, list(map(with_field, values)), list(map(whole, values)))
    return next((names for names in choices if len(set(names)) == len(names)), [])
