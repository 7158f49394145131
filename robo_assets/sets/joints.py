"""The names of joints, which recorders spell in many ways."""

import re
from collections.abc import Sequence

from robo_assets.episodes.record import Signal

_NUMBERED = re.compile(r"(?i)(motor|joint|action|state|dim|j|m)?[_ \[]?\d+\]?")
_AFFIXES = re.compile(r"^(main|follower|leader)_|\.pos$")


def plain_name(name: str) -> str:
    return _AFFIXES.sub("", name.lower())


def are_named(names: Sequence[str]) -> bool:
    """Not if they are only numbered, as `motor_1` is."""
    return not all(map(_NUMBERED.fullmatch, names))


def names_as_read(signal: Signal) -> Sequence[str]:
    """Joints that were only numbered have no names once they have changed places."""
    if not (signal.conversion and signal.conversion.order):
        return signal.names
    is_named = len(signal.names) == signal.dim and are_named(signal.names)
    return [signal.names[place] for place in signal.conversion.order] if is_named else ()
