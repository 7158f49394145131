"""A set's index.json: what `training_set` writes, and what exports and `RobotDataset` read.

Its stats.json is as `formats.so100_index.Stats`, for the state and the action.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from robo_assets.episodes.record import ACTION, STATE, Episode
from robo_assets.formats import so100_index
from robo_assets.formats.so100_index import Split

FORMAT_VERSION = 1
KIND = "training_set"


def feature_key(signal: str) -> str:
    """A signal's name in a sample, in an export and in stats.json."""
    return {STATE: so100_index.STATE, ACTION: so100_index.ACTION}.get(signal, signal)


def camera_key(camera: str) -> str:
    return f"observation.images.{camera}"


class Feature(Struct, frozen=True, omit_defaults=True):
    """What all of a set's episodes share of one signal."""

    dtype: str
    dim: int
    names: Sequence[str] = ()
    parts: dict[str, tuple[int, int]] = {}
    control: Literal["absolute", "delta", "unknown"] = "unknown"


class Member(Struct, frozen=True, omit_defaults=True):
    # With the set's cameras, by its names and in its order. Paths start at `SetIndex.data_root`.
    episode: Episode
    dataset: str
    num_steps: int  # in the set
    split: Split = "train"
    steps: list[int] | None = None  # the episode's step at each of those; None: its first ones

    @property
    def source_steps(self) -> Sequence[int]:
        return range(self.num_steps) if self.steps is None else self.steps

    def task_at(self, source_step: int) -> str:
        changes = [task for step, task in self.episode.task_changes if step <= source_step]
        return changes[-1] if changes else self.episode.task


class SetIndex(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    kind: str = KIND  # tells it from the index of an SO-100 set
    name: str
    data_root: str  # the home, relative to the real folder of index.json
    where: str
    fps: float
    robot_type: str | None  # None unless all episodes name the same
    cameras: dict[str, tuple[int, int]]  # height and width; a track of another size is fitted
    features: dict[str, Feature]  # by signal: ACTION, STATE unless there is none, and others
    tasks: list[str]
    episodes: list[Member]
    files: dict[str, tuple[int, str]]  # each raw file's bytes and hash
