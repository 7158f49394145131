"""The layout of RoboTwin 2.0's simulator, which writes a file for each episode."""

from pathlib import Path

from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.layout import Layout

_JOINTS = ("left_arm", "left_gripper", "right_arm", "right_gripper")


def robotwin_layout(path: Path, file: hdf5.Node) -> Layout | None:
    """It records one set of joints, and its own converters take the next row as the action."""
    if not set(_JOINTS) <= set(hdf5.members(hdf5.group_at(path, file, "joint_action"))):
        return None
    cameras = {
        camera: f"observation/{camera}/rgb"
        for camera in hdf5.members(hdf5.group_at(path, file, "observation"))
        if "rgb" in hdf5.members(hdf5.group_at(path, file, f"observation/{camera}"))
    }
    return Layout(
        name="robotwin",
        state=[f"joint_action/{joints}" for joints in _JOINTS],
        cameras=cameras,
        bgr=True,  # its writer gives OpenCV's encoder RGB
        simulated=True,
        conventions={
            "action": "The action is the next state, as RoboTwin's own converters have it.",
            "bgr": "Red and blue are put back, as RoboTwin's writer swaps them.",
            "state": "The state is the arms and grippers of `joint_action`, as in RoboTwin.",
        },
        about_rate="RoboTwin states none. It follows from `save_freq` in the task's config.",
    )
