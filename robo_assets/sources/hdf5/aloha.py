"""A file of ALOHA's or ACT's recorder as an episode."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.limits import RATES, is_rate
from robo_assets.core.manifest import Fact
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.sources.hdf5.mobile_base import BASE_ACTION, with_base
from robo_assets.sources.hdf5.robomimic import GIVE_FPS
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Hdf5Episode, Steps, is_numeric, named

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
    steps = Steps(path, file, "", "action")
    present = {
        *steps.members(""),
        *(f"observations/{key}" for key in steps.members("observations")),
    }
    action, facts = _action(steps)
    signals: dict[str, Stream] = {ACTION: action}
    if settings.state:
        signals[STATE] = steps.signal(STATE, settings.state, "Correct `state` in the config.")
    elif settings.state is None:
        remedy = "Write the file again, or name its state's datasets with `state` "
        remedy += under('hdf5.files."GLOB"') + "."
        signals[STATE] = named(steps.signal(STATE, [_QPOS], remedy), _PARTS)
    usual = {column: name for column, name in _COLUMNS.items() if name in present}
    signals |= steps.columns(usual if settings.columns is None else settings.columns)
    cameras = steps.cameras(
        "observations/images",
        all_cameras=True,
        upside_down=bool(settings.upside_down),
        bgr=settings.bgr,
    )
    stated = _stated_rate(path, file) if not settings.fps else None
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
    trajectory = ["action", _QPOS]  # never the base, so that the hash stays what it always was
    return Hdf5Episode(episode, "aloha", assumed, steps.findings, trajectory, simulated, facts)


def _action(steps: Steps) -> tuple[Stream, dict[str, Fact]]:
    """With the base if it moves. The facts say whether it does, for the rest of its folder."""
    arms = named(replace(steps.signal(ACTION, ["action"]), parts={}, control="absolute"), _PARTS)
    base = hdf5.array_at(steps.path, steps.group, BASE_ACTION)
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


def _stated_rate(path: Path, file: hdf5.Node) -> float | None:
    """ALOHA's own recorder states none, but many that copy its layout do."""
    if (stated := file.attrs.get("fps")) is None:
        return None
    with suppress(TypeError, ValueError):
        if is_rate(rate := float(np.asarray(stated).item())):
            return rate
    cause = f"Its attribute `fps` is {stated!s:.40}, not a rate {RATES}."
    raise BadInput("hdf5_rate", path, cause, GIVE_FPS)
