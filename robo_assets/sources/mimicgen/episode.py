"""A demo in robomimic's layout as an episode."""

import math
from pathlib import Path
from typing import Any

from robo_assets.episodes.record import (
    ACTION,
    STATE,
    Episode,
    Hdf5Signal,
    Hdf5Track,
    PictureFormat,
    Signal,
)
from robo_assets.formats import hdf5

_NOT_ARMS = ("torso", "head", "base", "legs")
_STATE_PARTS = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")


def demo_episode(
    path: Path, demo: hdf5.Node, name: str, actions_shape: tuple[int, ...], environment: Any
) -> tuple[Episode, PictureFormat | None]:
    """Of the group `data/<name>`, which is self-contained. `environment` is its `env_args`."""
    num_steps, place = actions_shape[0], f"data/{name}"
    signals: dict[str, Signal] = {
        ACTION: Hdf5Signal(
            path=str(path),
            dim=math.prod(actions_shape[1:]),
            control="absolute" if _has_absolute_control(environment) else "delta",
            datasets=[f"{place}/actions"],
        )
    }
    observed = hdf5.group_at(path, demo, "obs")
    shapes = (
        [getattr(observed.get(part), "shape", None) for part in _STATE_PARTS]
        if observed
        else [None]
    )
    if all(shapes):
        dim = sum(math.prod(shape[1:]) for shape in shapes if shape)
        datasets = [f"{place}/obs/{part}" for part in _STATE_PARTS]
        signals[STATE] = Hdf5Signal(path=str(path), dim=dim, datasets=datasets)
    streams = hdf5.picture_streams(path, demo, "obs") if observed else {}
    cameras = [
        Hdf5Track(camera=key, path=str(path), count=len(stream), dataset=f"{place}/obs/{key}")
        for key, stream in streams.items()
    ]
    episode = Episode(
        robot_type=_robot(environment),
        fps=_control_hertz(environment),
        num_steps=num_steps,
        signals=signals,
        cameras=cameras,
    )
    sizes = (PictureFormat(stream.shape[2], stream.shape[1], "raw") for stream in streams.values())
    return episode, next(sizes, None)


def read_episode(path: Path, name: str) -> Episode:
    """Empty where the demo or its actions are absent."""
    with hdf5.open_hdf5(path) as file:
        demo = hdf5.group_at(path, file, f"data/{name}")
        actions = None if demo is None else hdf5.array_at(path, demo, "actions")
        if actions is None or not actions.ndim:
            return Episode()
        hdf5.check_self_contained(path, demo)
        environment = hdf5.json_attribute(file["data"], "env_args")
        return demo_episode(path, demo, name, actions.shape, environment)[0]


def _robot(environment: Any) -> str | None:
    match environment:
        case {"env_kwargs": {"robots": str(robot) | [str(robot), *_]}}:
            return robot.encode(errors="replace").decode()
    return None


def _has_absolute_control(environment: Any) -> bool:
    match environment:
        case {"env_kwargs": {"controller_configs": controller}}:
            return _is_absolute(controller)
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


def _control_hertz(environment: Any) -> float:
    match environment:
        case {"env_kwargs": {"control_freq": int(hertz) | float(hertz)}} if 0 < hertz < 1e6:
            return float(hertz)
    return 20  # robosuite's default
