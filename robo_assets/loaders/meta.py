"""A dataset's `meta`: what lerobot's trainer and policies ask about a dataset."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from robo_assets.episode.record import ACTION
from robo_assets.loaders.chunk_statistics import ChunkStatistics
from robo_assets.sets.index import Feature

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False)
class DatasetMeta:
    root: Path
    stored_stats: dict[str, dict[str, torch.Tensor]] = field(repr=False)
    task_texts: list[str] = field(repr=False)
    # `dataset_from_index` and `dataset_to_index`: each episode's samples, in the dataset's numbers.
    episodes: dict[str, NDArray[np.int64]] = field(repr=False)
    fps: float
    sizes: dict[str, tuple[int, int]]  # height and width, by each camera's key in a sample
    columns: dict[str, Feature] = field(repr=False)  # likewise
    total_episodes: int
    total_frames: int
    repo_id: str
    robot_type: str | None
    depth_keys: list[str] = field(default_factory=list)
    has_language_columns: bool = False
    chunk_stats: ChunkStatistics | None = field(default=None, repr=False)  # of relative actions

    @cached_property
    def stats(self) -> dict[str, dict[str, torch.Tensor]]:
        """Of the training share. Those of relative actions are worked out when first asked for."""
        if self.chunk_stats and ACTION in self.stored_stats:
            return self.stored_stats | {ACTION: self.chunk_stats.compute()}
        return self.stored_stats

    @property
    def size(self) -> tuple[int, int] | None:
        """The height and width that all cameras share, if they do."""
        sizes = set(self.sizes.values())
        return sizes.pop() if len(sizes) == 1 else None

    @cached_property
    def tasks(self) -> "pd.DataFrame":
        """`task_index` by the task's text."""
        import pandas as pd  # a third of a second that few callers need

        return pd.DataFrame({"task_index": range(len(self.task_texts))}, index=self.task_texts)

    @cached_property
    def features(self) -> dict[str, dict[str, Any]]:
        axes = ["channels", "height", "width"]
        counters = ("frame_index", "episode_index", "index", "task_index")
        return {
            **{
                key: {
                    "dtype": "video",
                    "shape": [1 if key in self.depth_keys else 3, *size],
                    "names": axes,
                }
                for key, size in self.sizes.items()
            },
            **{
                key: {
                    "dtype": column.dtype,
                    "shape": [*column.shape],
                    "names": [*column.names] or None,
                }
                for key, column in self.columns.items()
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
        return list(self.sizes)

    @property
    def video_keys(self) -> list[str]:
        return list(self.sizes)

    @property
    def image_keys(self) -> list[str]:
        return []
