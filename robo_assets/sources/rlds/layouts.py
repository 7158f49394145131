"""The names under which RLDS datasets keep their action and their state."""

from collections.abc import Mapping

from robo_assets.table.arrays.recording import Layout, StepArray
from robo_assets.table.arrays.roles import vectors_among

_STATES = [f"observation/{name}" for name in ("state", "robot_state", "robot_obs", "proprio")]
_COLUMNS = {"reward": "next.reward", "is_terminal": "next.done"}
# RT-1's names, which a dozen of Open X's datasets share. Each has at most one of the grippers.
_RT_1 = ("world_vector", "rotation_delta", "gripper_closedness_action", "open_gripper")


def layout_of(arrays: Mapping[str, StepArray]) -> Layout:
    vectors = vectors_among(arrays)
    state = [name for name in _STATES if name in vectors][:1]
    if "action" in vectors:
        return Layout("rlds", state, ["action"], columns=_COLUMNS)
    parts = [f"action/{name}" for name in _RT_1 if f"action/{name}" in vectors]
    if "action/world_vector" not in parts:
        return Layout("rlds", state, columns=_COLUMNS)
    conventions = {
        "action": f"The action is {', '.join(parts)}. Its other parts are further columns.",
        "control": "Actions under RT-1's names are deltas.",
    }
    return Layout("rt_1", state, parts, "delta", columns=_COLUMNS, conventions=conventions)
