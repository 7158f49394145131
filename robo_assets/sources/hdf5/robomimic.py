"""A demo in robomimic's layout as an episode. MimicGen, RoboCasa and LIBERO write it too."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.names import some
from robo_assets.episode.grippers import as_deltas
from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5
from robo_assets.formats.hdf5 import Node
from robo_assets.readers.hdf5 import Hdf5Datasets
from robo_assets.readers.replay.options import ReplayCamera, rendered_camera
from robo_assets.sources.hdf5 import robosuite_env
from robo_assets.sources.hdf5.attributes import GIVE_FPS
from robo_assets.sources.hdf5.cameras import cameras_in
from robo_assets.sources.hdf5.describing import Hdf5Episode, described
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Steps, named, text

REPLAY_SIDE = 256
REWARDS_AND_DONES = {"next.reward": "rewards", "next.done": "dones"}

_POSITION, _AXIS_ANGLE = ("x", "y", "z"), ("rx", "ry", "rz")
_QUATERNION, _FINGERS = ("qx", "qy", "qz", "qw"), ("finger_0", "finger_1")
_BASE_POSITION = tuple(f"base_{name}" for name in _POSITION)
_BASE_QUATERNION = tuple(f"base_{name}" for name in _QUATERNION)

_ARM_KEYS = ("eef_pos", "eef_quat", "gripper_qpos")
_ARM_STATE = {
    "end_effector_position": _POSITION,
    "end_effector_rotation": _QUATERNION,
    "gripper_qpos": _FINGERS,
}
_ARM_ACTION = {
    "end_effector_position": _POSITION,
    "end_effector_rotation": _AXIS_ANGLE,
    "gripper_close": ("gripper",),
}

_LIBERO_KEYS = ("ee_states", "gripper_states")
_LIBERO_STATE = _ARM_STATE | {"end_effector_rotation": _AXIS_ANGLE}

# RoboCasa's own mapping for GR00T, which puts the base before the arm.
_ROBOCASA_ROBOTS = ("PandaOmron", "PandaMobile")
_ROBOCASA_KEYS = (
    "robot0_base_pos",
    "robot0_base_quat",
    "robot0_base_to_eef_pos",
    "robot0_base_to_eef_quat",
    "robot0_gripper_qpos",
)
_ROBOCASA_STATE = {
    "base_position": _BASE_POSITION,
    "base_rotation": _BASE_QUATERNION,
    "end_effector_position_relative": _POSITION,
    "end_effector_rotation_relative": _QUATERNION,
    "gripper_qpos": _FINGERS,
}
_ROBOCASA_ORDER = (*range(7, 12), *range(7))
_ROBOCASA_ACTION = {
    "base_motion": ("base_x", "base_y", "base_yaw", "torso"),
    "control_mode": ("control_mode",),
    **_ARM_ACTION,
}


class DemoFile:
    """Reads once what the demos of an open file share."""

    def __init__(self, path: Path, data: Node) -> None:
        self.path, self.data = path, data
        self.environment = hdf5.json_attribute(data, "env_args")
        # robosuite's own recorder, before robomimic has converted the file.
        self._is_unconverted = not self.environment and "env_info" in data.attrs
        if self._is_unconverted and isinstance(own := hdf5.json_attribute(data, "env_info"), dict):
            self.environment = {"env_name": own.get("env_name"), "env_kwargs": own}
        self._problem = hdf5.json_attribute(data, "problem_info")
        self._convention = hdf5.text_attribute(data, "macros_image_convention")
        self.is_upside_down = self._convention == "opengl"

    def describe(self, name: str, settings: FileSettings) -> Hdf5Episode:
        """One that can be replayed and has no pictures gets each camera of its model, rendered."""
        steps = self.steps(name, settings)
        layout = self._layout(steps)
        signals = steps.action_and_state(layout)
        # What the environment says of its actions does not hold for other datasets.
        if not settings.action or steps.takes_action_from("actions"):
            signals[ACTION] = self._action(layout.name, signals[ACTION], steps.members("obs"))
        episode = described(steps, layout, signals)
        if not episode.cameras and not episode.broken_cameras and settings.cameras is None:
            episode = episode.with_cameras(_replayed(steps))
        return Hdf5Episode(episode, layout, steps, self.trajectory(steps))

    def _layout(self, steps: Steps) -> Layout:
        name, observed = self._layout_name(steps), steps.members("obs")
        keys, parts = _usual_state(name, observed)
        absent = [key for key in keys if key not in observed]
        language = self._language(hdf5.json_attribute(steps.group, "ep_meta"))
        # LIBERO's environments are scenes, each with many tasks.
        task = language or ("" if name == "libero" else self.environment_name)
        is_robosuite = robosuite_env.is_robosuite(self.environment)
        has_marks = is_robosuite or bool(self._problem) or "model_file" in steps.group.attrs
        is_upside_down = self.is_upside_down if self._convention else name == "libero"
        says_control = robosuite_env.states_control(self.environment)
        conventions = {
            "control": not says_control
            and not robosuite_env.has_other_control(self.environment)
            and (is_robosuite or (name != "robomimic" and not self.environment))
            and "The actions are deltas, as is robosuite's default.",
            "fps": f"The rate is {robosuite_env.DEFAULT_HERTZ} fps, robosuite's default.",
            "pairing": bool(self._problem)
            and "Each row holds what was seen after its action, as LIBERO stores it.",
            "state": f"The state is {', '.join(keys)} of `obs`, as is usual in this layout.",
            "task": task and not language and "The task is the environment's name.",
            "upside_down": is_upside_down
            and not self._convention
            and "The pictures are turned upright, as LIBERO stores them upside down.",
        }
        is_given = bool(steps.settings.fps)
        return Layout(
            name=name,
            action=["actions"],
            state=[] if absent else [f"obs/{key}" for key in keys],
            state_parts=parts,
            cameras=cameras_in(steps, "obs", all_cameras=False),
            columns=REWARDS_AND_DONES,
            unclocked=["controller_info", "user_info"],  # the logs of its teleoperation
            upside_down=is_upside_down,
            fps=None
            if is_given
            else robosuite_env.control_hertz(self.path, self.environment, GIVE_FPS),
            usual_fps=float(robosuite_env.DEFAULT_HERTZ) if has_marks else None,
            task=task,
            robot_type=robosuite_env.robot_type(self.environment),
            pairing="after" if self._problem else "before",
            with_observation=["obs", "robot_states"] if name == "libero" else ["obs"],
            # `states` is what the action starts from, even in LIBERO, and `next_obs` its outcome.
            with_action=["states", "next_obs"],
            simulated="states" in steps.group,
            conventions={key: sentence for key, sentence in conventions.items() if sentence},
            about_rate="It states no `control_freq`, and nothing shows that robosuite wrote it.",
            about_state=self._state_remedy(absent, observed),
        )

    def is_robomimic(self, name: str) -> bool:
        """False for a demo that has only the names of robomimic's groups."""
        demo = hdf5.group_at(self.path, self.data, name)
        return bool(self.environment) or "actions" in hdf5.members(demo)

    def steps(self, name: str, settings: FileSettings) -> Steps:
        if (demo := hdf5.group_at(self.path, self.data, name)) is None:
            cause, remedy = "It is not a group.", "Write the file again, or exclude the demo."
            raise BadInput("demo_without_actions", self.path, cause, remedy)
        return Steps(self.path, demo, f"data/{name}/", settings)

    def trajectory(self, steps: Steps) -> list[str]:
        """The datasets of a demo's `trajectory_hash`, whichever recorder wrote it.

        Its side of the split and a user's decisions follow that hash, so this must not change.
        """
        names = ["actions", "states"]
        if "states" not in steps.group:
            keys, _ = _usual_state(self._layout_name(steps), steps.members("obs"))
            names = ["actions", *(f"obs/{key}" for key in keys)]
        return steps.trajectory(names)

    @property
    def environment_name(self) -> str:
        match self.environment:
            case {"env_name": name}:
                return text(name)
        return ""

    def _layout_name(self, steps: Steps) -> str:
        observed, meta = steps.members("obs"), hdf5.json_attribute(steps.group, "ep_meta")
        if self._problem or set(_LIBERO_KEYS) <= set(observed):
            return "libero"
        in_kitchen = (
            robosuite_env.robot_type(self.environment) in _ROBOCASA_ROBOTS
            or (isinstance(meta, dict) and "layout_id" in meta)
            or set(_ROBOCASA_KEYS) <= set(observed)
        )
        actions = steps.dataset("actions") if in_kitchen else None
        if actions is not None and math.prod(actions.shape[1:]) == len(_ROBOCASA_ORDER):
            return "robocasa"
        return "robomimic"

    def _action(self, layout: str, action: Stream, observed: list[str]) -> Stream:
        robots = max(robosuite_env.robot_count(self.environment), _robots_observed(observed))
        environment = self.environment or (None if layout == "robomimic" else {})
        if layout == "robocasa":
            action = named(action, _ROBOCASA_ACTION)
            action = action.with_options(Hdf5Datasets, order=_ROBOCASA_ORDER)
        elif robosuite_env.moves_end_effector(environment):
            action = named(action, _arms_action(robots))
        if not robosuite_env.is_robosuite(environment) or robosuite_env.has_other_control(
            environment
        ):
            return action
        if robosuite_env.has_absolute_control(environment):
            return replace(action, control="absolute")
        each, rest = divmod(action.dim or 0, robots)
        if action.parts or rest or "robot0_gripper_qpos" not in observed:
            return as_deltas(action)
        # Whatever its controller, a robot's gripper comes last.
        return as_deltas(action, range(each - 1, each * robots, each))

    def _language(self, meta: Any) -> str:
        match meta, self._problem:
            case {"lang": str(language)}, _:
                return text(language)
            case _, {"language_instruction": str(language)}:
                return text(language).strip('"')
        return ""

    def _state_remedy(self, absent: list[str], observed: list[str]) -> str:
        first = "conversion/convert_robosuite.py and then " if self._is_unconverted else ""
        has = f"Its `obs` lack {some(absent)}" if observed else "It has no `obs`"
        return (
            f"{has}, which the state comes from. Extract them with robomimic's "
            f"{first}dataset_states_to_obs.py."
        )


def _arms_action(robots: int) -> Mapping[str, Sequence[str]]:
    """robosuite puts its robots' actions one after the other."""
    if robots == 1:
        return _ARM_ACTION
    return {
        f"robot{number}_{part}": [f"robot{number}_{name}" for name in names]
        for number in range(robots)
        for part, names in _ARM_ACTION.items()
    }


def _usual_state(layout: str, observed: list[str]) -> tuple[Sequence[str], Mapping[str, Any]]:
    """The keys in `obs`, and their parts."""
    if layout == "libero":
        return _LIBERO_KEYS, _LIBERO_STATE
    if layout == "robocasa":
        return _ROBOCASA_KEYS, _ROBOCASA_STATE
    robots = range(_robots_observed(observed))
    return [f"robot{number}_{key}" for number in robots for key in _ARM_KEYS], _ARM_STATE


def _robots_observed(observed: list[str]) -> int:
    return next(number for number in count(1) if f"robot{number}_eef_pos" not in observed)


def _replayed(steps: Steps) -> list[Stream]:
    states, names = steps.dataset("states"), []
    if states is not None and states.ndim == 2 and len(states) >= steps.count:
        with suppress(ElementTree.ParseError, UnicodeError):
            model = ElementTree.fromstring(hdf5.text_attribute(steps.group, "model_file") or "")
            names = [name for camera in model.iter("camera") if (name := camera.get("name"))]
    demo, size = steps.prefix.rstrip("/"), (REPLAY_SIDE, REPLAY_SIDE)
    return [
        rendered_camera(steps.path, ReplayCamera(demo, name), size, steps.count)
        for name in dict.fromkeys(names)
    ]
