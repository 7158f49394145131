"""What a check declares, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import Struct

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from robo_assets.checks.result import QualityResult
    from robo_assets.checks.thumbnails import Thumbnail
    from robo_assets.core.findings import AnyPath, Finding
    from robo_assets.core.manifest import EpisodeRow
    from robo_assets.core.rules import Rule
    from robo_assets.episode.record import Episode

QUALITY = "quality"  # the topic under which `robo-assets rules` lists the checks' rules
ASSUMED_FPS = 30.0  # for a recording that has no rate


class Measure(NamedTuple):
    """A column of the catalog's `episodes`, which is filled from the fact of its name."""

    name: str
    sql_type: str
    description: str


class Timestamps(Struct, frozen=True):
    """A clock as its file holds it, with the ticks that no step keeps."""

    path: AnyPath
    stamps: ArrayLike
    per_second: float


class EpisodeData(Struct, frozen=True):
    """An episode, and what its source has read of it besides pictures."""

    episode: Episode
    # By signal, with a row for each step. TIMESTAMP is in seconds. Any signal may be absent.
    values: Mapping[str, NDArray[Any]] = {}
    timestamps: Timestamps | None = None  # the robot's clock, where it is no signal
    simulator_state: NDArray[Any] | None = None  # (T, D), where a simulator stored its own
    # Rendered pictures may well be dark or still, so the findings about them are only info.
    is_simulated: bool = False


class WatchedCamera(Struct, frozen=True, kw_only=True):
    """One camera of an episode, after its pictures were decoded."""

    name: str
    path: AnyPath
    fps: float  # of its file
    summaries: Mapping[str, Any]  # as `Monitors` gave them
    name_in_file: str = ""  # for messages, where the path alone does not tell which camera it is
    frames: Sequence[int] = ()  # the one that each step shows, numbered as for `Monitors`
    timestamps: Timestamps | None = None  # of its frames, where a file of their own lists them
    skew_ms: ArrayLike = ()  # for each step, its frame's time less its own
    allowed_skew_ms: float | None = None  # where the source has a setting for that

    @property
    def subject(self) -> str:
        """The words with which a finding about its picture begins."""
        return f"The picture of {self.name_in_file}" if self.name_in_file else "The picture"


class Monitor(Protocol):
    """Watches one camera of one episode for one check. It is made with the camera's rate."""

    def see(self, thumbnail: Thumbnail, frame: int) -> None:
        """Frames come in ascending order, and a source may show only a few of them."""

    def summary(self) -> Any:
        """What it saw as plain JSON values, or None if there is nothing to judge.

        It may be stored, and judged again beside other signals without decoding the pictures.
        """


class Check(Struct, frozen=True, kw_only=True):
    """Each check's file has one of these, named CHECK, with the functions that it needs."""

    version: int  # raise it when a result changes, so that the stored ones become stale
    measures: Sequence[Measure] = ()
    rules: Sequence[Rule] = ()
    # It is called once for each episode.
    of_signals: Callable[[EpisodeData], QualityResult] | None = None
    # It is called for each camera with the summary of `monitor`, or with None if there is none.
    of_camera: Callable[[WatchedCamera, Any, EpisodeData], QualityResult] | None = None
    monitor: Callable[[float], Monitor] | None = None
    # It compares the episodes of one partition with each other, at each build.
    of_partition: Callable[[Sequence[EpisodeRow]], list[Finding]] | None = None
    # It gives a partition's rows with the measures that come from comparing them with each other.
    compared: Callable[[Sequence[EpisodeRow]], Sequence[EpisodeRow]] | None = None
