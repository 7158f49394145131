"""Sample YOR recordings. Each frame shows its own position in its video."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.samples.scene import draw, joints
from robo_assets.samples.video import write_video

VIEWS = ("odin", "wrist_left", "wrist_right")
START_NS = 1_750_000_000_123_456_789  # no float64 holds it

_ACTION_GROUPS = {
    "left_ee_target_wxyz_xyz": 7,
    "right_ee_target_wxyz_xyz": 7,
    "left_hand_qpos": 20,
    "right_hand_qpos": 20,
}
ACTION_COLUMNS = [f"{group}_{i}" for group, count in _ACTION_GROUPS.items() for i in range(count)]
ACTION_COLUMNS += ["lift", "base_pose_target_0", "base_pose_target_1", "base_pose_target_2"]


@dataclass(frozen=True, kw_only=True)
class SampleEpisode:
    """The robot logs one tick for each frame of the head camera, at 30 Hz.

    The left wrist camera's frames come 7 ms after the ticks, and the right one's 21 ms after, so
    tick n is nearest to frame n on the left and to frame n - 1 on the right.
    """

    ticks: int = 30
    height: int = 96
    width: int = 128
    seed: int = 0
    noise: float = 0.0
    codec: str = "h264"
    gop: int | None = None
    b_frames: int = 0
    pixel_format: str = "yuv420p"
    frames: Mapping[str, int] = field(default_factory=dict)  # views whose video has another length

    def write(self, folder: Path) -> Path:
        for view in VIEWS:
            self.write_video(folder, view)
        times = [START_NS + tick * 10**9 // 30 for tick in range(self.ticks)]
        rows = (
            [time, tick, *(f"{value:.6f}" for value in action)]
            for tick, (time, action) in enumerate(zip(times, self.actions(), strict=True))
        )
        _write_table(folder / "robot_data.csv", ["t1_ns", "frame_idx", *ACTION_COLUMNS], rows)
        for view, lag_ms in zip(VIEWS[1:], (7, 21), strict=True):
            stamps = ([frame, time + lag_ms * 10**6] for frame, time in enumerate(times))
            _write_table(folder / f"{view}_index.csv", ["frame_idx", "img_recv_ts_ns"], stamps)
        return folder

    def write_video(self, folder: Path, view: str) -> None:
        angle = VIEWS.index(view)
        pictures = (
            draw(number, self.height, self.width, view=angle, seed=self.seed, noise=self.noise)
            for number in range(self.frames.get(view, self.ticks))
        )
        write_video(
            folder / f"{view}.mp4",
            pictures,
            codec=self.codec,
            gop=self.gop,
            b_frames=self.b_frames,
            pixel_format=self.pixel_format,
        )

    def actions(self) -> NDArray[np.float32]:
        """(ticks, 58); the log holds them to six decimals."""
        return joints(np.arange(self.ticks), seed=self.seed, count=len(ACTION_COLUMNS))


def write_sample(raw: Path) -> None:
    """Two tasks. In one episode the head camera's video ends early, on purpose."""
    episodes = {
        "fold_towel/ep_0001": SampleEpisode(ticks=36, seed=301),
        "fold_towel/ep_0002": SampleEpisode(ticks=33, seed=302, frames={"odin": 19}),
        "fold_towel/ep_0003": SampleEpisode(ticks=30, seed=303),
        "stack_cups/ep_0001": SampleEpisode(ticks=30, seed=304),
        "stack_cups/ep_0002": SampleEpisode(ticks=33, seed=305),
    }
    for name, episode in episodes.items():
        episode.write(raw / name)


def _write_table(path: Path, header: list[str], rows: Iterable[Sequence[object]]) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
