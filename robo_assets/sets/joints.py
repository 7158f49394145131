"""The names of joints, which recorders spell in many ways."""

import re
from collections.abc import Sequence
from functools import cache

from robo_assets.episode.grippers import named_grippers
from robo_assets.episode.stream import Stream

_NUMBERED = re.compile(r"(?i)(motor|joint|action|state|dim|j|m)?[_ \[]?\d+\]?")
_AFFIXES = re.compile(r"^(main|follower|leader)_|\.pos$")
_LENGTH = re.compile(r"(^|[._])[xyz]$")


@cache  # every episode asks of the same few names
def plain_name(name: str) -> str:
    return _AFFIXES.sub("", name.lower())


def are_named(names: Sequence[str]) -> bool:
    """Not if they are only numbered, as `motor_1` is."""
    return not all(map(_NUMBERED.fullmatch, names))


def is_length(name: str) -> bool:
    return bool(_LENGTH.search(name))


def are_misplaced(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists of plain names show that they are not the same joints in one order."""
    if not (names and others):
        return False
    for short, long in ((names, others), (others, names)):
        for place, name in enumerate(short):
            # `elbow` is `left_elbow` or `elbow_joint`.
            same = [at for at, other in enumerate(long) if f"_{name}_" in f"_{other}_"]
            if same and place not in same and are_named([name]):
                return True
    grippers, their_grippers = named_grippers(names, {}), named_grippers(others, {})
    if grippers and their_grippers and grippers != their_grippers:
        return True
    return (sum(map(is_length, names)) >= 3) != (sum(map(is_length, others)) >= 3)


def names_as_read(signal: Stream) -> Sequence[str]:
    """Joints that were only numbered have no names once they have changed places."""
    if not (signal.conversion and signal.conversion.order):
        return signal.names
    is_named = len(signal.names) == signal.recorded_dim and are_named(signal.names)
    return [signal.names[place] for place in signal.conversion.order] if is_named else ()
