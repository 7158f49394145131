"""One name for one robot, however a recorder spells it."""

import re
from collections.abc import Mapping
from functools import cache

_REWRITES = [
    (r"[\s_-]+", "_"),
    (r"_(follower|leader)\b", ""),
    (r"(?<![a-z])so_?(arm_?)?(10[01])(?!\d)", r"so\2"),
    (r"^so$", "so_arm"),  # lerobot's `so_follower` is an SO-100 or an SO-101
    (r"^franka_(emika_)?panda$", "panda"),
    (r"^unknown$", ""),
]


@cache
def robot_name(robot_type: str | None) -> str | None:
    """`SO-100` and `so100_follower` are `so100`. An unfamiliar name is only put in lower case."""
    name = (robot_type or "").strip().lower()
    for pattern, replacement in _REWRITES:
        name = re.sub(pattern, replacement, name)
    return name or None


def robot_of(facts: Mapping[str, object]) -> str | None:
    return robot_name(str(facts.get("robot_type") or ""))
