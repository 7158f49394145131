"""`SO100Dataset.meta`: what lerobot's trainer and policies ask about a dataset."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from robo_assets.formats.so100_index import ACTION, CAMERAS, JOINTS, STATE

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False)
class DatasetMeta:
    root: Path
    stats: dict[str, dict[str, torch.Tensor]] = field(repr=False)
    task_texts: list[str] = field(repr=False)
    # `dataset_from_index` and `dataset_to_index`: each episode's samples, in the dataset's numbers.
    episodes: dict[str, NDArray[np.int64]] = field(repr=False)
    fps: float
    size: tuple[int, int]  # height, width
    total_episodes: int
    total_frames: int
    repo_id: str = "SO100Dataset/local"
    robot_type: str = "so100"
    has_language_columns: bool = False

    @cached_property
    def tasks(self) -> "pd.DataFrame":
        """`task_index` by the task's text."""
        import pandas as pd  # a third of a second that few callers need

        return pd.DataFrame({"task_index": range(len(self.task_texts))}, index=self.task_texts)

    @cached_property
    def features(self) -> dict[str, dict[str, Any]]:
        axes = ["channels", "height", "width"]
        joints = [f"{joint}.pos" for joint in JOINTS]
        counters = ("frame_index", "episode_index", "index", "task_index")
        return {
            **{key: {"dtype": "video", "shape": [3, *self.size], "names": axes} for key in CAMERAS},
            **{
                key: {"dtype": "float32", "shape": [len(joints)], "names": joints}
                for key in (STATE, ACTION)
            },
            "timestamp": {"dtype": "float32", "shape": []},
            **{key: {"dtype": "int64", "shape": []} for key in counters},
        }

    @cached_property
    def info(self) -> dict[str, Any]:
        names = ("fps", "robot_type", "total_episodes", "total_frames")
        return {name: getattr(self, name) for name in names}

    @property
    def camera_keys(self) -> list[str]:
        return list(CAMERAS)

    @property
    def video_keys(self) -> list[str]:
        return list(CAMERAS)

    @property
    def image_keys(self) -> list[str]:
        return []

    @property
    def depth_keys(self) -> list[str]:
        return []
