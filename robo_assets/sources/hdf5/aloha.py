"""A file in the layout of ALOHA's recorder as an episode. Many other recorders copy that layout."""

import math
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.manifest import Fact
from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.sources.hdf5.attributes import attributes
from robo_assets.sources.hdf5.cameras import cameras_in
from robo_assets.sources.hdf5.describing import Hdf5Episode, described
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.mobile_base import BASE_ACTION, with_base
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Steps, named

_FPS = 50.0
_QPOS = "observations/qpos"
_JOINTS = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate")
_PARTS = {
    f"{side}_{part}": [f"{side}_{joint}" for joint in joints]
    for side in ("left", "right")
    for part, joints in (("arm", _JOINTS), ("gripper", ["gripper"]))
}
_COLUMNS = {
    "observation.velocity": "observations/qvel",
    "observation.effort": "observations/effort",
    "base_action": BASE_ACTION,
}
# Those of the real ALOHA, and of ACT's simulator.
_CAMERAS = {"cam_high", "cam_low", "cam_left_wrist", "cam_right_wrist"}
_CAMERAS |= {"top", "angle", "vis", "left_wrist", "right_wrist"}


def is_aloha(path: Path, file: hdf5.Node) -> bool:
    has_names = {"action", "observations"} <= set(hdf5.members(file))
    return has_names and hdf5.group_at(path, file, "action") is None


def aloha_episode(path: Path, file: hdf5.Node, settings: FileSettings) -> Hdf5Episode:
    steps = Steps(path, file, "", settings)
    layout = _layout(steps)
    signals = steps.action_and_state(layout)
    signals[ACTION], facts = _action(steps, layout, signals[ACTION])
    steps.taken.discard(BASE_ACTION)  # it stays a column of its own too
    trajectory = steps.trajectory(["action", _QPOS])  # a user's decisions follow their hash
    return Hdf5Episode(described(steps, layout, signals), layout, steps, trajectory, facts)


def _layout(steps: Steps) -> Layout:
    """Each convention holds only where the file has the marks of the recorder that follows it."""
    stated, arrays = attributes(steps.path, steps.group, []), steps.arrays
    cameras = cameras_in(steps, "observations/images", all_cameras=True)
    action = arrays.get("action")
    has_two_arms = "sim" in stated and action is not None and action.shape[1:] == (14,)
    is_original = (
        has_two_arms
        and stated.keys() <= {"sim", "compress"}
        and "observations/qvel" in arrays
        and cameras.keys() <= _CAMERAS
    )
    is_stationary = is_original and BASE_ACTION not in arrays
    is_compressed = bool(stated.get("compress")) and ("compress_len" in arrays or is_original)
    is_mobile = is_original and is_compressed and not is_stationary
    conventions = {
        "bgr": is_compressed and "Red and blue are put back, as ALOHA's recorder swaps them.",
        "control": has_two_arms
        and "The actions are absolute, and the joints have ALOHA's names, as in its recorder.",
        "fps": is_stationary and f"The rate is {_FPS:g} fps, as in ALOHA's recorder.",
        "robot_type": (is_stationary or is_mobile) and "The robot is that of ALOHA's recorder.",
    }
    return Layout(
        name="aloha",
        action=["action"],
        state=[_QPOS],
        state_parts=_PARTS if has_two_arms else None,
        cameras=cameras,
        columns=_COLUMNS,
        duplicates=["compress_len"],
        control="absolute" if has_two_arms else None,
        bgr=is_compressed or None,
        usual_fps=_FPS if is_stationary else None,
        robot_type="aloha" if is_stationary else "mobile_aloha" if is_mobile else None,
        simulated=str(stated.get("sim")) == "True",
        conventions={key: sentence for key, sentence in conventions.items() if sentence},
        about_rate="It states none. ALOHA and Mobile ALOHA record at 50, and AgileX at 30.",
        about_bgr=(
            "ALOHA's own recorder swaps red and blue in its JPEG pictures, and others do not. "
            "`bgr` is true if a viewer shows them swapped."
        ),
    )


def _action(steps: Steps, layout: Layout, action: Stream) -> tuple[Stream, dict[str, Fact]]:
    """With the base if it moves. The facts say whether it does, for the rest of its folder."""
    given = steps.settings
    if steps.takes_action_from("action", BASE_ACTION):
        arms = _arms(steps, layout)
        return with_base(arms, (action.dim or 0) - (arms.dim or 0)), {}
    if given.action:
        return _arms(steps, layout) if steps.takes_action_from("action") else action, {}
    arms = _arms(steps, layout)
    base = (
        None if given.ignores(BASE_ACTION) else hdf5.array_at(steps.path, steps.group, BASE_ACTION)
    )
    if base is None or not is_numeric(base):
        return arms, {}
    width = math.prod(base.shape[1:])
    if base[: steps.count].any():
        steps.signal(ACTION, [BASE_ACTION])  # refuses one that ends early
        return with_base(arms, width), {"base_moves": True, "base_dim": width}
    unstored = hdf5_unwritten.first_unstored_row(steps.dataset(BASE_ACTION), steps.count)
    if len(base) < steps.count or unstored is not None:
        return arms, {}  # its zeros do not show that it stood still
    return arms, {"base_moves": False, "base_dim": width}


def _arms(steps: Steps, layout: Layout) -> Stream:
    arms = replace(steps.signal(ACTION, ["action"]), parts={}, control=layout.control or "unknown")
    return named(arms, layout.state_parts) if layout.state_parts else arms
