"""The names under which Diffusion Policy and UMI keep their action and their state."""

from collections.abc import Mapping
from itertools import count, takewhile

from robo_assets.table.arrays.recording import Layout, StepArray
from robo_assets.table.arrays.roles import vectors_among
from robo_assets.table.mapping import NEXT_STATE

_STATES = ("state", "agent_pos", "robot_eef_pose")
_UMI_PARTS = ("eef_pos", "eef_rot_axis_angle", "gripper_width")
_COLUMNS = {"reward": "next.reward", "done": "next.done"}


def layout_of(arrays: Mapping[str, StepArray]) -> Layout:
    vectors = vectors_among(arrays)
    action = ["action"] if "action" in vectors else []
    state = [name for name in _STATES if name in vectors][:1]
    grippers = ([f"robot{number}_{part}" for part in _UMI_PARTS] for number in count())
    poses = [name for own in takewhile(set(vectors).issuperset, grippers) for name in own]
    if state or not poses:
        return Layout("diffusion_policy", state, action, columns=_COLUMNS)
    conventions = {"state": "As in UMI, the state is each gripper's pose and its width."}
    if not action:
        conventions["action"] = "UMI records no action, so it is the next state."
    return Layout("umi", poses, action or NEXT_STATE, columns=_COLUMNS, conventions=conventions)
