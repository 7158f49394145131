"""The layout of RoboMIND's real robots: a file for each episode, with a leader and a follower."""

from pathlib import Path

from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.layout import Layout

_JOINTS = (("joint_position",), ("joint_position_left", "joint_position_right"))
_PICTURES = "observations/rgb_images"


def robomind_layout(path: Path, file: hdf5.Node) -> Layout | None:
    """The colour order differs between its robots, and a file does not name its robot."""
    leader, follower, cameras = (
        hdf5.members(hdf5.group_at(path, file, name)) for name in ("master", "puppet", _PICTURES)
    )
    joints = next((keys for keys in _JOINTS if set(keys) <= set(leader) & set(follower)), ())
    if not joints or not cameras:
        return None
    return Layout(
        name="robomind",
        action=[f"master/{key}" for key in joints],
        state=[f"puppet/{key}" for key in joints],
        cameras={camera: f"{_PICTURES}/{camera}" for camera in cameras},
        control="absolute",
        bgr=None,
        conventions={
            "control": "The action is the leader's joints, and absolute, as in RoboMIND.",
            "state": "The state is the follower's joints, as in RoboMIND.",
        },
        about_bgr=(
            "By RoboMIND's own reader, `bgr` is false for its Franka and UR robots, and true for "
            "AgileX and Tien Kung."
        ),
    )
