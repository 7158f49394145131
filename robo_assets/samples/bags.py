"""Sample bags, written by rosbags. Each picture shows its frame's number."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from robo_assets.samples.scene import draw, joints

START_NS = 1_750_000_000 * 10**9
JOINTS = ("pan", "lift", "elbow", "wrist", "roll", "gripper")

_JOINTS_PER_FRAME = 3
_CAMERA_DELAY_S = 0.06


class SampleBag:
    """Its times are in seconds from its start. A message is logged `delay` after its stamp."""

    def __init__(self, *, ros: int = 2) -> None:
        self.ros = ros
        self.store = get_typestore(Stores.ROS2_JAZZY if ros == 2 else Stores.ROS1_NOETIC)
        self.messages: list[tuple[int, str, Any]] = []

    def message(self, kind: str, *fields: Any) -> Any:
        """`kind` is such as "std_msgs/Bool"."""
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, seconds: float) -> Any:
        stamp = self.message("builtin_interfaces/Time", *divmod(_in_ns(seconds), 10**9))
        return self.message("std_msgs/Header", *[0] * (self.ros == 1), stamp, "")

    def add(self, topic: str, seconds: float, kind: str, *fields: Any) -> None:
        """Logs a message at this time."""
        self.messages.append((_in_ns(seconds), topic, self.message(kind, *fields)))

    def joints(
        self,
        topic: str,
        seconds: float,
        positions: Iterable[float],
        names: Sequence[str] = JOINTS,
        delay: float = 0.001,
    ) -> None:
        arrays = np.array([*positions], np.float64), np.zeros(0), np.zeros(0)
        header = self.header(seconds)
        self.add(topic, seconds + delay, "sensor_msgs/JointState", header, [*names], *arrays)

    def jpeg(self, topic: str, seconds: float, picture: Any, delay: float = 0.001) -> None:
        data = cv2.imencode(".jpg", picture[..., ::-1])[1].ravel()
        fields = self.header(seconds), "rgb8; jpeg compressed bgr8", data
        self.add(topic, seconds + delay, "sensor_msgs/CompressedImage", *fields)

    def write(self, path: Path, storage: str = "MCAP") -> Path:
        """ROS 2's is a folder, in "MCAP" or "SQLITE3". ROS 1's is a file."""
        path.parent.mkdir(parents=True, exist_ok=True)
        is_ros2 = self.ros == 2
        plugin = rosbag2.StoragePlugin[storage]
        writer: Any
        writer = (
            rosbag2.Writer(path, version=9, storage_plugin=plugin)
            if is_ros2
            else rosbag1.Writer(path)
        )
        serialize = self.store.serialize_cdr if is_ros2 else self.store.serialize_ros1
        connections = {}
        with writer:
            for logged, topic, message in sorted(self.messages, key=lambda entry: entry[0]):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=self.store)
                writer.write(connections[topic], logged, serialize(message, kind))
        return path


def arm_bag(
    *, frames: int = 45, size: tuple[int, int] = (96, 128), seed: int = 0, ros: int = 2
) -> SampleBag:
    """An arm as labs record it: its joints come faster than its pictures, and arrive sooner."""
    bag = SampleBag(ros=ros)
    positions = joints(range(frames + 1), seed=seed)
    for frame in range(frames):
        for view, camera in enumerate(("front", "wrist")):
            picture = draw(frame, *size, view=view, seed=seed)
            bag.jpeg(f"/{camera}/image/compressed", frame / 30, picture, _CAMERA_DELAY_S)
        now, following = positions[frame : frame + 2]
        for share in np.arange(_JOINTS_PER_FRAME) / _JOINTS_PER_FRAME:
            bag.joints("/joint_states", (frame + share) / 30, now + share * (following - now))
        bag.joints("/joint_commands", frame / 30, following[::-1], JOINTS[::-1])
    return bag


def _in_ns(seconds: float) -> int:
    return START_NS + round(seconds * 1e9)
