"""A demo of Isaac Lab's recorder as an episode. It has robomimic's groups, and not robosuite."""

import re
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import RATES, is_rate
from robo_assets.core.names import some
from robo_assets.episode.record import Episode
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.attributes import GIVE_FPS
from robo_assets.sources.hdf5.picture_arrays import may_hold_pictures
from robo_assets.sources.hdf5.robomimic import DemoFile
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Hdf5Episode, Steps, camera_name

# The keys in `obs` that make the state. The first whose keys are all there is taken.
_STATES = (("joint_pos",), ("robot_joint_pos",), ("eef_pos", "eef_quat", "gripper_pos"))
_CAMERA_GROUPS = ("obs", "camera_obs")
# What else a camera renders, often with three or four channels.
_NOT_COLOUR = re.compile(r"depth|distance|normals|segment|semantic|motion_vec", re.IGNORECASE)
_SMALLEST_SIDE = 16  # below it, an array that is not named as a camera is rather a table of poses


def is_isaac_lab(file: DemoFile, name: str) -> bool:
    """Type 2 alone does not tell, as robomimic gives it to any Gym environment."""
    match file.environment:
        case {"type": 2, "sim_args": _}:
            return True
        case {"type": 2}:
            has_scene = "initial_state" in hdf5.members(hdf5.group_at(file.path, file.data, name))
            return has_scene or file.environment_name.startswith("Isaac-")
    return False


def isaac_lab_episode(file: DemoFile, name: str, settings: FileSettings) -> Hdf5Episode:
    steps = file.steps(name, settings)
    observed = steps.members("obs")
    keys = next((keys for keys in _STATES if set(keys) <= set(observed)), ())
    signals = steps.action_and_state(action=["actions"], state=[f"obs/{key}" for key in keys])
    lacks, assumed = {}, ["task"]
    if settings.state is None and keys:
        assumed.append("state")
    elif settings.state is None:
        held = some(observed, 12) or "nothing"
        lacks["state"] = f"Its `obs` hold {held}. Record it with `joint_pos`."
    signals |= steps.columns({})
    cameras = steps.named_cameras(
        _cameras(steps) if settings.cameras is None else settings.cameras,
        upside_down=bool(settings.upside_down),
        bgr=bool(settings.bgr),
    )
    fps = settings.fps or _stated_rate(file.path, file.environment)
    if not fps:
        lacks["rate"] = (
            "Its `env_args` have no `sim_args`. The rate is 1 / (sim.dt * decimation) of the "
            "environment's config."
        )
    episode = Episode(
        fps=fps,
        num_steps=steps.count,
        streams=[*signals.values(), *cameras],
        broken_cameras=steps.broken_cameras,
        lacks=lacks,
        unread_columns=steps.unread,
    )
    trajectory = file.trajectory(steps)
    return Hdf5Episode(episode, "isaac_lab", assumed, steps.findings, trajectory, simulated=True)


def _stated_rate(path: Path, environment: Any) -> float | None:
    """A step lasts `decimation` of the physics' steps. None where the file does not say."""
    match environment.get("sim_args"):
        case {"dt": dt, "decimation": decimation}:
            factors = (dt, decimation)
            if all(isinstance(factor, int | float) and 0 < factor < 1e9 for factor in factors):
                rate = round(1 / dt / decimation, 6)  # a dt of 1/120 is not exact
                if is_rate(rate):
                    return float(rate)
            cause = (
                f"Its `sim_args` have dt = {dt!r:.40} and decimation = {decimation!r:.40}, which "
                f"give no rate {RATES}."
            )
            raise BadInput("hdf5_rate", path, cause, GIVE_FPS)
    return None


def _cameras(steps: Steps) -> dict[str, str]:
    """Each camera's dataset. The other arrays of pictures are noted as unread."""
    names = [f"{group}/{key}" for group in _CAMERA_GROUPS for key in steps.members(group)]
    names = [name for name in names if not steps.settings.ignores(name) and _is_camera(steps, name)]
    shorts = [camera_name(name.rpartition("/")[2]) for name in names]
    return {
        short if shorts.count(short) == 1 else name.replace("/", "_"): name
        for short, name in zip(shorts, names, strict=True)
    }


def _is_camera(steps: Steps, name: str) -> bool:
    key = name.rpartition("/")[2]
    is_colour = not _NOT_COLOUR.search(key)
    if is_colour and camera_name(key) != key:
        return True
    try:
        with hdf5.decoding(steps.path):
            dataset = steps.dataset(name)
    except BadInput:
        steps.unread.append(name)
        return False
    if dataset is None or dataset.ndim <= 2:
        return False
    if is_colour and hdf5.is_picture_stream(dataset):
        return True
    if is_colour and may_hold_pictures(dataset) and dataset.shape[2] >= _SMALLEST_SIDE:
        return True
    steps.unread.append(name)
    return False
