"""The names under which RLDS datasets keep their action and their state."""

from collections.abc import Mapping
from dataclasses import replace

from robo_assets.table.arrays.recording import Layout, StepArray
from robo_assets.table.arrays.roles import vectors_among

_STATES = [f"observation/{name}" for name in ("state", "robot_state", "robot_obs", "proprio")]
_COLUMNS = {"reward": "next.reward", "discount": "next.discount", "is_terminal": "next.done"}
# RT-1's names, which a dozen of Open X's datasets share. Each has at most one of the grippers.
_RT_1 = ("world_vector", "rotation_delta", "gripper_closedness_action", "open_gripper")


def layout_of(arrays: Mapping[str, StepArray]) -> Layout:
    vectors = vectors_among(arrays)
    state = [name for name in _STATES if name in vectors][:1]
    plain = Layout("rlds", state, columns=_COLUMNS, with_action=["is_last"])
    if "action" in vectors:
        return replace(plain, action=["action"])
    parts = [f"action/{name}" for name in _RT_1 if f"action/{name}" in vectors]
    if "action/world_vector" not in parts:
        return plain
    sentence = f"The action is {', '.join(parts)}. Its other parts are further columns."
    return replace(plain, name="rt_1", action=parts, conventions={"action": sentence})
