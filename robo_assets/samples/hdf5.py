"""Sample HDF5 recordings, laid out as their recorders do. Each picture shows its step's number.

Episode `seed` shows `draw(step, height, width, view=<the camera's place in its list>, seed=seed)`.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

from robo_assets.samples.scene import draw, joints

ALOHA_CAMERAS = ("cam_high", "cam_left_wrist", "cam_right_wrist")
ROBOMIMIC_CAMERAS = ("agentview", "robot0_eye_in_hand")
LIBERO_CAMERAS = ("agentview", "eye_in_hand")
ROBOCASA_CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
LIBERO_TASK = "put the bowl on the plate"
ROBOCASA_TASK = "pick the mug from the counter and place it in the sink"

_ARM = {"robot0_eef_pos": 3, "robot0_eef_quat": 4, "robot0_gripper_qpos": 2}
_BASE = {
    "robot0_base_pos": 3,
    "robot0_base_quat": 4,
    "robot0_base_to_eef_pos": 3,
    "robot0_base_to_eef_quat": 4,
}

Size = tuple[int, int]  # height and width


def write_aloha(
    path: Path,
    *,
    steps: int = 12,
    size: Size = (96, 128),
    seed: int = 0,
    cameras: Sequence[str] = ALOHA_CAMERAS,
    jpeg: bool = False,
    mobile: bool = False,
) -> Path:
    """One episode. The recorder gives OpenCV's encoder RGB, where it expects BGR."""
    path.parent.mkdir(parents=True, exist_ok=True)
    positions = joints(range(steps + 1), seed=seed, count=14)
    with h5py.File(path, "w") as file:
        file.attrs.update(sim=False, compress=jpeg)
        file["action"], file["observations/qpos"] = positions[1:], positions[:-1]
        file["observations/qvel"] = np.diff(positions, axis=0) * 50
        file["observations/effort"] = positions[:-1] * 10
        if mobile:
            file["base_action"] = positions[1:, :2] / 4
        lengths = []
        for view, camera in enumerate(cameras):
            name, film = f"observations/images/{camera}", _film(steps, size, view, seed)
            if not jpeg:
                file.create_dataset(name, data=film, chunks=(1, *film.shape[1:]))
                continue
            rows = [cv2.imencode(".jpg", picture)[1] for picture in film]
            lengths.append([len(row) for row in rows])
            padded = np.stack([np.pad(row, (0, max(lengths[-1]) - len(row))) for row in rows])
            file.create_dataset(name, data=padded, chunks=(1, padded.shape[1]))
        if jpeg:
            file["compress_len"] = np.array(lengths, np.float32)
    return path


def write_robomimic(
    path: Path,
    *,
    demos: Sequence[int] = (0, 1),
    steps: int = 12,
    size: Size = (96, 96),
    seed: int = 0,
    cameras: Sequence[str] = ROBOMIMIC_CAMERAS,
    observations: bool = True,
) -> Path:
    """`demo_N` is episode `seed + N`. Without `observations`, as before they are extracted."""
    with _create(path, "Lift", "Panda") as file:
        for number in demos:
            demo = _demo(file, number, steps, seed, 7, _ARM if observations else {}, cameras)
            for view, camera in enumerate(cameras if observations else ()):
                film = _film(steps, size, view, seed + number)
                demo.create_dataset(f"obs/{camera}_image", data=film, compression="gzip")
        names = [f"demo_{number}" for number in demos]
        file["mask/train"], file["mask/valid"] = np.array(names[1:], "S"), np.array(names[:1], "S")
    return path


def write_libero(
    path: Path,
    *,
    demos: Sequence[int] = (0, 1),
    steps: int = 12,
    size: Size = (96, 96),
    seed: int = 0,
    task: str = LIBERO_TASK,
) -> Path:
    """Its pictures are stored from the bottom row up."""
    with _create(path, "Libero_Tabletop_Manipulation", "Panda") as file:
        file["data"].attrs["problem_info"] = json.dumps({"language_instruction": task})
        file["data"].attrs["macros_image_convention"] = "opengl"
        observed = {"ee_states": 6, "gripper_states": 2, "joint_states": 7}
        for number in demos:
            demo = _demo(file, number, steps, seed, 7, observed, ROBOMIMIC_CAMERAS)
            for view, camera in enumerate(LIBERO_CAMERAS):
                demo[f"obs/{camera}_rgb"] = _film(steps, size, view, seed + number)[:, ::-1]
    return path


def write_robocasa(
    path: Path,
    *,
    demos: Sequence[int] = (0, 1),
    steps: int = 12,
    size: Size = (96, 96),
    seed: int = 0,
    task: str = ROBOCASA_TASK,
) -> Path:
    """An action is the arm's six numbers, the gripper, the base's four, and the mode."""
    with _create(path, "PnPCounterToSink", "PandaOmron") as file:
        for number in demos:
            demo = _demo(file, number, steps, seed, 12, _BASE | _ARM, ROBOCASA_CAMERAS)
            demo.attrs["ep_meta"] = json.dumps({"lang": task, "layout_id": 1, "style_id": 1})
            for view, camera in enumerate(ROBOCASA_CAMERAS):
                film = _film(steps, size, view, seed + number)
                demo.create_dataset(f"obs/{camera}_image", data=film, compression="gzip")
    return path


def write_isaac_lab(
    path: Path, *, steps: int = 12, size: Size = (48, 64), seed: int = 0, states_rate: bool = True
) -> Path:
    """One demo at 30 steps a second. Older files, without `states_rate`, do not say so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    arguments: dict[str, Any] = {"env_name": "Isaac-Lift-Cube-Franka-v0", "type": 2}
    if states_rate:
        arguments["sim_args"] = {"dt": 1 / 120, "decimation": 4, "render_interval": 2}
    positions = joints(range(steps + 1), seed=seed, count=9)
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps(arguments)
        demo = file.create_group("data/demo_0")
        demo.attrs.update(num_samples=steps, success=True)
        demo["actions"], demo["obs/joint_pos"] = positions[1:, :8], positions[:-1]
        demo["initial_state/articulation/robot/joint_position"] = positions[:1]
        demo["states/articulation/robot/joint_position"] = positions[1:]
        demo["obs/table_cam"] = _film(steps, size, 0, seed)
    return path


def _create(path: Path, environment: str, robot: str) -> Any:
    path.parent.mkdir(parents=True, exist_ok=True)
    controller = {"type": "OSC_POSE", "control_delta": True}
    options = {"robots": [robot], "control_freq": 20, "controller_configs": controller}
    file = h5py.File(path, "w")
    arguments = {"env_name": environment, "type": 1, "env_kwargs": options}
    file.create_group("data").attrs["env_args"] = json.dumps(arguments)
    return file


def _demo(
    file: Any,
    number: int,
    steps: int,
    seed: int,
    action_dim: int,
    observed: Mapping[str, int],
    cameras: Sequence[str],
) -> Any:
    demo = file.create_group(f"data/demo_{number}")
    count = max(action_dim, sum(observed.values()))
    path = joints(range(steps + 1), seed=seed + number, count=count).astype(np.float64)
    demo["actions"] = np.diff(path[:, :action_dim], axis=0)
    demo["states"] = np.c_[np.arange(steps) / 20, path[:-1]]
    demo["rewards"] = demo["dones"] = (np.arange(steps) == steps - 1).astype(np.uint8)
    start = 0
    for key, width in observed.items():
        demo[f"obs/{key}"] = path[:-1, start : start + width]
        start += width
    scene = "".join(f'<camera name="{camera}"/>' for camera in cameras)
    demo.attrs["model_file"] = f"<mujoco><worldbody>{scene}</worldbody></mujoco>"
    demo.attrs["num_samples"] = steps
    return demo


def _film(steps: int, size: Size, view: int, seed: int) -> NDArray[np.uint8]:
    return np.stack([draw(step, *size, view=view, seed=seed) for step in range(steps)])
