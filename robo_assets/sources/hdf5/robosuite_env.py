"""What robomimic's `env_args` says of a simulator."""

from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import RATES, is_rate

DEFAULT_HERTZ = 20  # robosuite's
_NOT_ARMS = ("torso", "head", "base", "legs")
_POSITION_CONTROLLERS = ("OSC_POSE", "OSC_POSITION", "IK_POSE", "JOINT_POSITION")


def robot_type(environment: Any) -> str | None:
    match environment:
        case {"env_kwargs": {"robots": str(robot) | [str(robot), *_]}}:
            return robot.encode(errors="replace").decode()
    return None


def has_absolute_control(environment: Any) -> bool:
    match environment:
        case {"env_kwargs": {"controller_configs": controller}}:
            return _is_absolute(controller)
    return False


def states_control(environment: Any) -> bool:
    """Whether a controller says which kind of action it takes."""
    match environment:
        case {"env_kwargs": {"controller_configs": controller}}:
            return "control_delta" in str(controller) or "input_type" in str(controller)
    return False


def has_other_control(environment: Any) -> bool:
    """Whether an arm's controller takes neither positions nor their deltas, or is not known."""
    match environment:
        case {"env_kwargs": {"controller_configs": controller}}:
            return _is_other(controller)
    return False


def _is_other(controller: Any) -> bool:
    match controller:
        case [*robots]:
            return any(map(_is_other, robots))
        case {"type": "WHOLE_BODY_IK" | "WHOLE_BODY_MINK_IK"}:
            return False
        case {"body_parts": {"arms": {**arms}}} | {"body_parts": {**arms}}:
            return any(_is_other(arm) for name, arm in arms.items() if name not in _NOT_ARMS)
        case {"type": "JOINT_VELOCITY" | "JOINT_TORQUE"}:
            return True
        case {"control_delta": _} | {"input_type": _}:
            return False
        case {"type": kind}:
            return kind not in _POSITION_CONTROLLERS
    return False


def _is_absolute(controller: Any) -> bool:
    """One absolute arm decides: a one-armed robot's config often lists an unused one too."""
    match controller:
        case [*robots]:
            return any(map(_is_absolute, robots))
        # Whole-body IK takes the action itself, and its parts get only what it solves.
        case {"type": "WHOLE_BODY_IK" | "WHOLE_BODY_MINK_IK"}:
            match controller.get("composite_controller_specific_configs"):
                case {"ik_input_type": kind}:
                    return bool(kind == "absolute")
            return True
        # robosuite 1.5. Its files nest the arms, and its loader lifts them out.
        case {"body_parts": {"arms": {**arms}}} | {"body_parts": {**arms}}:
            return any(_is_absolute(arm) for name, arm in arms.items() if name not in _NOT_ARMS)
        case {"input_type": kind}:
            return bool(kind == "absolute")
        case {"control_delta": False}:  # up to robosuite 1.4
            return True
    return False  # robosuite's default


def control_hertz(path: Path, environment: Any, remedy: str) -> float | None:
    """None where the file states none. The default never stands in for a senseless one."""
    match environment:
        case {"env_kwargs": {"control_freq": hertz}} if hertz is not None:
            if is_rate(hertz):
                return float(hertz)
            cause = f"Its `control_freq` is {hertz!r:.40}, not a rate {RATES}."
            raise BadInput("hdf5_rate", path, cause, remedy)
    return None


def robot_count(environment: Any) -> int:
    match environment:
        case {"env_kwargs": {"robots": [_, *others]}}:
            return 1 + len(others)
    return 1


def moves_end_effector(environment: Any) -> bool:
    """Whether an arm's action is a position and a rotation, as robosuite's default has it."""
    match environment:
        case {"env_kwargs": {"controller_configs": controller}} if controller:
            return "OSC_POSE" in str(controller)
    return is_robosuite(environment)


def is_robosuite(environment: Any) -> bool:
    """robomimic's other types are Gym's and real robots, whose actions may mean anything."""
    return isinstance(environment, dict) and environment.get("type", 1) == 1
