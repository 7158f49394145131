"""A demo of Isaac Lab's recorder as an episode. It has robomimic's groups, and not robosuite."""

from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import RATES, is_rate
from robo_assets.core.names import some
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.attributes import GIVE_FPS
from robo_assets.sources.hdf5.cameras import camera_name, is_named_as_colour
from robo_assets.sources.hdf5.describing import Hdf5Episode, described
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.picture_arrays import may_hold_pictures
from robo_assets.sources.hdf5.robomimic import REWARDS_AND_DONES, DemoFile
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Steps

# The keys in `obs` that make the state. The first whose keys are all there is taken.
_STATES = (("joint_pos",), ("robot_joint_pos",), ("eef_pos", "eef_quat", "gripper_pos"))
_CAMERA_GROUPS = ("obs", "camera_obs")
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
    held = some(observed, 12) or "nothing"
    layout = Layout(
        name="isaac_lab",
        action=["actions"],
        state=[f"obs/{key}" for key in keys],
        cameras=_cameras(steps),
        columns=REWARDS_AND_DONES,
        depth_unit="m",
        fps=None if settings.fps else _stated_rate(file.path, file.environment),
        task=file.environment_name,
        simulated=True,
        conventions={
            "depth_unit": "Depth is in metres, as Isaac Lab's cameras give it.",
            "state": f"The state is {', '.join(keys)} of `obs`, as is usual in Isaac Lab.",
            "task": "The task is the environment's name.",
        },
        about_rate=(
            "Its `env_args` have no `sim_args`. The rate is 1 / (sim.dt * decimation) of the "
            "environment's config."
        ),
        about_state=f"Its `obs` hold {held}. Record it with `joint_pos`.",
    )
    episode = described(steps, layout, steps.action_and_state(layout))
    return Hdf5Episode(episode, layout, steps, file.trajectory(steps))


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
    """Each camera's dataset. Its pictures may be floats, and need not be named as pictures."""
    names = [f"{group}/{key}" for group in _CAMERA_GROUPS for key in steps.members(group)]
    names = [name for name in names if _is_camera(name, steps.arrays.get(name))]
    shorts = [camera_name(name.rpartition("/")[2]) for name in names]
    return {
        short if shorts.count(short) == 1 else name.replace("/", "_"): name
        for short, name in zip(shorts, names, strict=True)
    }


def _is_camera(name: str, array: hdf5.Node | None) -> bool:
    key = name.rpartition("/")[2]
    is_large = array is not None and may_hold_pictures(array) and array.shape[2] >= _SMALLEST_SIDE
    return is_named_as_colour(key) and (camera_name(key) != key or is_large)
