"""What the check of some episodes is given, and what it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct

from robo_assets.core.manifest import Fact
from robo_assets.episode.control import Control
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.lerobot.info import Vector
from robo_assets.formats.lerobot.keys import Columns
from robo_assets.formats.video.format import VideoFormat
from robo_assets.sources.lerobot.arms import Units
from robo_assets.sources.lerobot.placement import PlacedEpisode


class Rules(Struct, frozen=True):
    """What the checks take from info.json and the settings. Totals change with every episode."""

    fps: float
    images: tuple[str, ...]
    columns: Columns
    state: Vector
    action: Vector
    tolerance: int
    every_frame: bool
    depth: dict[str, DepthFormat]  # as declared, by feature
    annotations: tuple[str, ...] = ()  # the columns that are stated to point into the tasks


class Examined(Struct, frozen=True, array_like=True):
    """What the pictures of one camera of one episode showed."""

    key: str  # of the stored frames, and of how they were examined
    pictures_hash: str
    summaries: dict[str, Any]  # as `Monitors` gave them


class CameraFrames(Struct, frozen=True, array_like=True):
    first: int
    positions: list[int] | None
    clock: tuple[float, float] | None
    count: int  # of the rows that have a picture
    size: tuple[int, int]  # height and width
    own_frames: tuple[int, int] | None
    content_hash: str | None
    format: VideoFormat | None
    depth: DepthFormat | None


class StoredColumn(Struct, frozen=True, gc=False, omit_defaults=True):
    """One that is neither a picture nor LeRobot's bookkeeping."""

    name: str
    dtype: str | None  # None: no signal can hold it
    dim: int = 0
    shape: tuple[int, ...] = ()  # where it has several axes
    reason: str = ""  # for which it is left out
    text_list: str = ""  # the dataset's list that its numbers point into
    numbers: Sequence[int] = ()  # those that it has, if so
    cameras: Sequence[str] = ()  # that its language speaks of


class CheckedEpisode(Struct, frozen=True, array_like=True):
    index: int
    num_rows: int
    usable_frames: int
    content_hash: str | None  # None if a camera is at fault
    units: Units
    facts: dict[str, Fact]
    shown: dict[str, CameraFrames]  # by camera feature, less those at fault
    tasks: list[tuple[int, int]]  # each frame at which a `task_index` starts, and that index
    stored: list[StoredColumn]
    examined: list[tuple[str, Examined]]  # each with its file
    apparent_control: Control | None


@dataclass(frozen=True)
class EpisodeGroup:
    dataset: Path
    rules: Rules
    episodes: Sequence[PlacedEpisode]
    witnesses: Sequence[PlacedEpisode] = ()  # the dataset's first, which show how it was recorded
    earlier: Mapping[str, Examined] = field(default_factory=dict)  # by key
