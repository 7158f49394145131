"""A file of ALOHA's or ACT's recorder as an episode."""

import math
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.manifest import Fact
from robo_assets.episode.record import ACTION, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.sources.hdf5.attributes import stated_rate
from robo_assets.sources.hdf5.mobile_base import BASE_ACTION, with_base
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Hdf5Episode, Steps, named

FPS = 50.0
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
    "base_action": "base_action",
}


def aloha_episode(path: Path, file: hdf5.Node, settings: FileSettings) -> Hdf5Episode:
    steps = Steps(path, file, "", settings)
    present = {
        *steps.members(""),
        *(f"observations/{key}" for key in steps.members("observations")),
    }
    signals = steps.action_and_state(action=["action"], state=[_QPOS], state_parts=_PARTS)
    signals[ACTION], facts = _action(steps, signals[ACTION])
    signals |= steps.columns({column: name for column, name in _COLUMNS.items() if name in present})
    cameras = steps.cameras(
        "observations/images",
        all_cameras=True,
        upside_down=bool(settings.upside_down),
        bgr=settings.bgr,
    )
    # ALOHA's own recorder states no rate, but many that copy its layout do.
    stated = stated_rate(path, file) if not settings.fps else None
    episode = Episode(
        robot_type="mobile_aloha" if "base_action" in present else "aloha",
        fps=stated or FPS,
        num_steps=steps.count,
        streams=[*signals.values(), *cameras],
        broken_cameras=steps.broken_cameras,
        unread_columns=steps.unread,
    )
    assumed = ["bgr", "control", "robot_type", "state", "upside_down", *["fps"] * (not stated)]
    simulated = str(file.attrs.get("sim")) == "True"
    trajectory = steps.trajectory(["action", _QPOS])  # a user's decisions follow their hash
    return Hdf5Episode(episode, "aloha", assumed, steps.findings, trajectory, simulated, facts)


def _action(steps: Steps, action: Stream) -> tuple[Stream, dict[str, Fact]]:
    """With the base if it moves. The facts say whether it does, for the rest of its folder."""
    given = steps.settings
    if steps.takes_action_from("action", BASE_ACTION):
        arms = _arms(steps)
        return with_base(arms, (action.dim or 0) - (arms.dim or 0)), {}
    if given.action:
        return _arms(steps) if steps.takes_action_from("action") else action, {}
    arms = _arms(steps)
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


def _arms(steps: Steps) -> Stream:
    return named(replace(steps.signal(ACTION, ["action"]), parts={}, control="absolute"), _PARTS)
