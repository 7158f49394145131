"""The names of a feature's dimensions, in the many shapes that info.json gives them."""

from typing import Any


def flat_names(names: Any) -> tuple[str, ...]:
    """From a list, from `{"motors": [...]}`, from `{name: position}`, or from these in one another.

    What names nothing, such as a null, gives no name.
    """
    if isinstance(names, list):
        parts = (flat_names(one) if _is_group(one) else [str(one)] for one in names)
        return tuple(name for part in parts for name in part)
    if not isinstance(names, dict):
        return ()
    if groups := [group for group in names.values() if _is_group(group)]:
        return flat_names(groups)
    if all(isinstance(place, int | float) for place in names.values()):
        return tuple(sorted(names, key=names.__getitem__))
    return tuple(names)


def is_nested(names: Any) -> bool:
    """Whether they lie deeper than in one of the three forms that lerobot itself writes."""
    if isinstance(names, dict):
        return any(isinstance(group, dict) or is_nested(group) for group in names.values())
    return isinstance(names, list) and any(map(_is_group, names))


def _is_group(value: Any) -> bool:
    return isinstance(value, list | dict)
