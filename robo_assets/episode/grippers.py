"""The slices of a delta action that are no deltas. A gripper is told where to be, or to close."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import groupby
from typing import TypeVar

from msgspec.structs import replace

from robo_assets.episode.stream import Stream

S = TypeVar("S", bound=Stream)

_GRIPPER = re.compile(r"grip|finger|jaw|claw|(^|[._ ])hand$", re.IGNORECASE)
# The pose of a gripper, or a command that says it is a change.
_NO_COMMAND = re.compile(
    r"[._ ](r?[xyz]|q[xyzw]|roll|pitch|yaw)$|delta|vel|pose|rot", re.IGNORECASE
)
_MODE = "control_mode"  # RoboCasa's switch between the arm and the base
# A position, a pose or seven joints, and then the gripper; or that for two arms.
_USUAL_PLACES = {4: [3], 7: [6], 8: [7], 14: [6, 13], 16: [7, 15]}


def is_gripper(name: str) -> bool:
    return bool(_GRIPPER.search(name)) and not _NO_COMMAND.search(name)


def named_grippers(names: Collection[str], parts: dict[str, tuple[int, int]]) -> list[int]:
    """The places that the name of a joint or of a slice gives to a gripper."""
    places = {place for place, name in enumerate(names) if is_gripper(name)}
    places |= {at for name, part in parts.items() if is_gripper(name) for at in range(*part)}
    return sorted(places)


def usual_grippers(dim: int) -> list[int]:
    return _USUAL_PLACES.get(dim, [])


def as_deltas(action: S, grippers: Collection[int] | None = None) -> S:
    """With its grippers, by default the named ones, as absolute slices of their own."""
    if grippers is None:
        grippers = named_grippers(action.names, action.parts)
    absolute = {*grippers, *range(*action.parts.get(_MODE, (0, 0)))}
    if not absolute:
        return replace(action, control="delta", absolute_parts=())
    parts: dict[str, tuple[int, int]] = {}
    uses: Counter[str] = Counter()
    for whole, (start, end) in (action.parts or {"arm": (0, action.dim or 0)}).items():
        runs = [list(run) for _, run in groupby(range(start, end), absolute.__contains__)]
        for run in runs:
            name = "gripper" if len(runs) > 1 and run[0] in absolute else whole
            uses[name] += 1
            parts[name if uses[name] == 1 else f"{name}_{uses[name]}"] = run[0], run[-1] + 1
    absolute_parts = [name for name, (start, _) in parts.items() if start in absolute]
    return replace(action, control="delta", parts=parts, absolute_parts=absolute_parts)
