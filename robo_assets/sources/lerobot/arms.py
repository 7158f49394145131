"""Which robots are SO arms, their joints, and the units that those are likely in."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from robo_assets.checks.lazy_numpy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Units = Literal["radians", "ticks", "old_degrees", "new_degrees", "normalized_or_degrees"]

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")

_SO_ARM = re.compile(r"(?<![a-z])so[-_ ]?(arm[-_ ]?)?(10[01](?!\d)|follower|leader)", re.IGNORECASE)
_MOST_RADIANS = 3.5
_MOST_NORMALIZED = 105  # -100..100, and a little overshoot
_MOST_DEGREES = 720  # the old calibration lets a wrist pass a full turn
# With zero at the outstretched arm, shoulder and elbow hardly go below it. Mid-range, they do.
_LEAST_OLD_DEGREES = -45
_SHOULDER_AND_ELBOW = slice(1, 3)


def is_so_arm(robot_type: str | None) -> bool:
    return bool(_SO_ARM.search(robot_type or ""))


def likely_units(*recorded: NDArray[np.float32]) -> Units:
    """From one episode's states and actions, each (frames, joints)."""
    largest = max(float(np.abs(values).max(initial=0)) for values in recorded)
    if largest <= _MOST_RADIANS:
        return "radians"
    if largest <= _MOST_NORMALIZED:
        return "normalized_or_degrees"
    if largest > _MOST_DEGREES:
        return "ticks"
    lowest = min(float(values[:, _SHOULDER_AND_ELBOW].min(initial=0)) for values in recorded)
    return "new_degrees" if lowest < _LEAST_OLD_DEGREES else "old_degrees"


def resolved(units: Iterable[Units]) -> dict[Units, Units]:
    """An episode that stays within ±105 takes the degrees that the rest of its dataset shows."""
    degrees = {unit for unit in units if unit in ("old_degrees", "new_degrees")}
    return {"normalized_or_degrees": degrees.pop()} if len(degrees) == 1 else {}
