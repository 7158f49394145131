"""The values of a decoded message, found by a path such as `pose.position` or `points[0].effort`.

Each value has a key. A joint's key is its name, so the order within a message never matters.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from robo_assets.core.limits import MAX_COLUMN_DIM

Path = tuple[str | int, ...]
# What the keys are: joints' names, fields' names, places in an array, or places in an array of
# joints that its message fails to name.
Keys = Literal["joints", "fields", "places", "unnamed joints"]

_NAMING = re.compile(r"name|^(joint|motor|label|key)s?$|^child_frame_id$", re.IGNORECASE)
_OF_EACH_JOINT = re.compile(r"positions?|velocit(y|ies)|efforts?|accelerations?|displacements")
_IMPLIED = ("joints", "points")  # of Foxglove's JointStates and of a trajectory
NOT_DATA = {"header", "timestamp", "layout", "frame_id", "__msgtype__", "parent_frame_id"}
_STEP = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")


class FieldError(ValueError):
    """Its text continues a sentence that names the field and the message."""


class Values(NamedTuple):
    keys: tuple[str, ...] = ()  # "" for a single value
    values: Sequence[Any] = ()
    kind: Keys = "fields"


def parsed_path(text: str) -> Path:
    return tuple(int(index) if index else name for index, name in _STEP.findall(text))


def members(node: Any) -> Mapping[str, Any] | None:
    """The fields of a message, or None for a number, a text or a list."""
    return node if isinstance(node, dict) else getattr(node, "__dict__", None)


def stamp_ns(message: Any) -> int:
    """When it was measured, by its header or by Foxglove's `timestamp`. 0 if it does not say."""
    fields = members(message) or {}
    header = members(fields.get("header")) or {}
    stamp = members(header.get("stamp", fields.get("timestamp", fields.get("stamp")))) or {}
    seconds = stamp.get("sec", stamp.get("seconds", stamp.get("secs", 0)))
    nanos = next((stamp[key] for key in ("nanosec", "nanos", "nsec", "nsecs") if key in stamp), 0)
    try:  # JSON may have them as text, or with a point
        total = round(Decimal(str(seconds)) * 10**9) + int(nanos)
    except (ArithmeticError, TypeError, ValueError):
        return 0
    return total if 0 <= total < 2**63 else 0


def is_naming(field: str, node: Any) -> bool:
    """Whether it holds the name of a joint or a body, or a list of such."""
    return (isinstance(node, str) or _are_texts(node)) and _is_named_so(field)


def frames_of(
    message: Any, field: str, keys: Sequence[str], kind: Keys
) -> Iterator[tuple[str, str]]:
    """The frame in which the field's values are given, for each body that a list has."""
    fields = members(message) or {}
    transforms = fields.get("transforms")
    for item in transforms if isinstance(transforms, list) else ():
        child = (members(item) or {}).get("child_frame_id")
        if child and any(f".{child}." in f".{name}." for name in (field, *keys)):
            yield child, _frame(members(item) or {})
    if kind != "joints" and not transforms:
        yield "", _frame(fields)


def _frame(fields: Mapping[str, Any]) -> str:
    parent = (members(fields.get("header")) or fields).get("frame_id") or fields.get(
        "parent_frame_id"
    )
    child = fields.get("child_frame_id")
    return repr(str(parent or "")) + (f" to {child!r}" if child else "")


def values_at(message: Any, path: Path) -> Values:
    """Has no keys where this message lacks the field, or leaves it empty. May raise FieldError."""
    found = _within(message, path, "", None)
    if not found.keys and not path:  # a message that is only a text, as std_msgs' String is
        fields = members(message) or {}
        texts = [one for name, one in fields.items() if name not in NOT_DATA and type(one) is str]
        return Values(("",), texts) if len(texts) == 1 else found
    return found


def _within(node: Any, path: Path, field: str, joints: Sequence[str] | None) -> Values:
    """`field` is the node's own name, and `joints` the nearest list of names above it."""
    if (fields := members(node)) is not None:
        return _of_message(fields, path, joints)
    if isinstance(node, list) and node and members(node[0]) is not None:
        return _of_messages(node, path, field, joints)
    if isinstance(node, list | np.ndarray | bytes):
        return _of_array(node, path, joints)
    return Values() if path or node is None else Values(("",), [node])


def _of_message(fields: Mapping[str, Any], path: Path, joints: Sequence[str] | None) -> Values:
    lists = (one for key, one in fields.items() if _are_texts(one) and _is_named_so(key))
    own = max(lists, key=len, default=None)

    def member(name: str, rest: Path) -> Values:
        node, names = fields[name], joints if own is None else own
        has_one_each = own and isinstance(node, list | np.ndarray) and len(node) == len(own)
        is_array = isinstance(node, list | np.ndarray) and name not in _IMPLIED
        if is_array and not (has_one_each or _OF_EACH_JOINT.fullmatch(name)):
            names = None
        return _within(node, rest, name, names)

    if not path:
        names = [name for name in fields if name not in NOT_DATA and not _is_text(fields[name])]
        parts = [(name, found) for name in names if (found := member(name, ())).keys]
        return parts[0][1] if names == ["data"] and parts else _joined(parts, "fields")
    for length in range(1, len(path) + 1):  # a key of JSON may have dots
        if (name := ".".join(map(str, path[:length]))) in fields:
            return member(name, path[length:])
    if path[0] == fields.get("child_frame_id"):
        return _of_message(fields, path[1:], None)
    if implied := next((one for one in _IMPLIED if isinstance(fields.get(one), list)), None):
        return member(implied, path)
    return Values()


def _of_messages(items: list[Any], path: Path, field: str, joints: Sequence[str] | None) -> Values:
    if field == "points":  # of a trajectory, each of which has all joints
        if not (path and isinstance(path[0], int)):
            if len(items) > 1:
                raise FieldError(
                    f"is a trajectory of {len(items)} points. Take its first, as in "
                    "`points[0].positions`, or its goal, as in `points[-1].positions`"
                )
            path = (0, *path)
    elif (names := _names_of(items) or joints) and len(names) == len(items):
        if path and path[0] in names:
            return _within(items[names.index(str(path[0]))], path[1:], "", None)
        _require_no_place(path)
        named = zip(names, items, strict=True)
        return _joined([(name, _within(item, path, "", None)) for name, item in named], "joints")
    if path and isinstance(index := path[0], int):
        is_there = -len(items) <= index < len(items)
        return _within(items[index], path[1:], "", joints) if is_there else Values()
    parts = [(str(place), _within(item, path, "", None)) for place, item in enumerate(items)]
    return _joined(parts, "places")


def _of_array(array: Any, path: Path, joints: Sequence[str] | None) -> Values:
    if len(array) > MAX_COLUMN_DIM:
        raise FieldError(f"has {len(array):,} values, and the limit is {MAX_COLUMN_DIM:,}")
    values = array.tolist() if isinstance(array, np.ndarray) else list(array)
    if not values:
        return Values()
    if isinstance(values[0], list):
        if not all(isinstance(row, list) for row in values):
            raise FieldError("mixes lists and single values")
        parts = [(str(place), _of_array(row, (), None)) for place, row in enumerate(values)]
        found = _joined(parts, "places")
    elif joints:
        _require_no_place(path)
        if len(joints) != len(values) or len(set(joints)) < len(joints):
            raise FieldError(f"has {len(values)} values for the names {', '.join(joints)}")
        found = Values(tuple(joints), values, "joints")
    else:
        found = Values(
            _places(len(values)), values, "places" if joints is None else "unnamed joints"
        )
    if not path:
        return found
    last = path[0]
    key = (
        str(last + len(values)) if isinstance(last, int) and last < 0 else ".".join(map(str, path))
    )
    return Values(("",), [found.values[found.keys.index(key)]]) if key in found.keys else Values()


def _joined(parts: Iterable[tuple[str, Values]], kind: Keys) -> Values:
    keys: list[str] = []
    values: list[Any] = []
    for name, part in parts:
        keys += (f"{name}.{key}" if key else name for key in part.keys)
        values += part.values
    if len(set(keys)) < len(keys):
        raise FieldError("has two values of one name")
    return Values(tuple(keys), values, kind)


def _names_of(items: Sequence[Any]) -> list[str] | None:
    for key in filter(_is_named_so, members(items[0]) or ()):
        names: list[Any] = [(members(item) or {}).get(key) for item in items]
        if all(name and isinstance(name, str) for name in names):
            return names
    return None


def _require_no_place(path: Path) -> None:
    if path and isinstance(path[0], int):
        raise FieldError(f"has names, whose order may change. Write a name in place of [{path[0]}]")


def _are_texts(node: Any) -> bool:
    return isinstance(node, list) and (not node or isinstance(node[0], str))


def _is_text(node: Any) -> bool:
    return isinstance(node, str) or (_are_texts(node) and bool(node))


@lru_cache(maxsize=4096)
def _is_named_so(field: str) -> bool:
    return bool(_NAMING.search(field))


@cache
def _places(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
