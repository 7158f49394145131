"""The names in a YOR recording."""

from typing import NamedTuple


class Camera(NamedTuple):
    view: str
    video: str
    times: str | None  # its index file; without one, the robot's log names the frames


EPISODE_PREFIX = "ep_"
ROBOT_LOG = "robot_data.csv"
CAMERAS = (
    Camera("odin", "odin.mp4", None),
    Camera("wrist_left", "wrist_left.mp4", "wrist_left_index.csv"),
    Camera("wrist_right", "wrist_right.mp4", "wrist_right_index.csv"),
)
TABLES = (ROBOT_LOG, *(camera.times for camera in CAMERAS if camera.times))
EPISODE_FILES = (*TABLES, *(camera.video for camera in CAMERAS))

TICK_CLOCK = "t1_ns"
FRAME_CLOCK = "img_recv_ts_ns"
FRAME_NUMBER = "frame_idx"
TICK_COLUMNS = (TICK_CLOCK, FRAME_NUMBER)
ACTION_COLUMNS = (
    *(f"{side}_ee_target_wxyz_xyz_{i}" for side in ("left", "right") for i in range(7)),
    *(f"{side}_hand_qpos_{i}" for side in ("left", "right") for i in range(20)),
    "lift",
    *(f"base_pose_target_{i}" for i in range(3)),
)
ACTION_PARTS = {
    "left_end_effector": (0, 7),
    "right_end_effector": (7, 14),
    "left_hand": (14, 34),
    "right_hand": (34, 54),
    "lift": (54, 55),
    "base": (55, 58),
}
