"""One episode of any source: the streams that were recorded, and what is known about them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.findings import AnyPath
from robo_assets.core.manifest import Fact
from robo_assets.episode.stream import Stream

STATE, ACTION, TIMESTAMP = "state", "action", "timestamp"  # the usual names of signals


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Paths are absolute. `EpisodeReader` turns its streams into arrays and pictures."""

    id: str = ""
    task: str = ""
    content_hash: str | None = None
    robot_type: str | None = None
    fps: float | None = None
    num_steps: int | None = None  # None if it is too broken to tell
    # Not by name: a camera may be called like a column, and a set must see two of one name.
    streams: Sequence[Stream] = ()
    metadata: dict[str, Any] = {}  # whatever else the recording says of it, under its own names
    task_changes: Sequence[tuple[int, str]] = ()  # each later step at which the task changes
    broken_cameras: dict[str, str] = {}  # those that have no stream, each with its fault
    # What a set needs and the recording does not say, such as "task", each with its remedy.
    lacks: dict[str, str] = {}
    unread_columns: Sequence[str] = ()  # further columns that no stream can hold
    license: str | None = None  # several are joined by commas
    only_keyframes_checked: bool = False

    @property
    def cameras(self) -> list[Stream]:
        return [stream for stream in self.streams if stream.kind == "image"]

    @property
    def signals(self) -> dict[str, Stream]:
        """The streams that are no cameras, by name: STATE, ACTION, TIMESTAMP and further ones."""
        return {stream.name: stream for stream in self.streams if stream.kind != "image"}

    @property
    def paths(self) -> list[str]:
        """Of its streams, each once."""
        return list(dict.fromkeys(stream.path for stream in self.streams))

    def with_cameras(self, cameras: Iterable[Stream]) -> "Episode":
        return replace(self, streams=[*self.signals.values(), *cameras])

    def with_signals(self, signals: Iterable[Stream]) -> "Episode":
        return replace(self, streams=[*signals, *self.cameras])


def relocated(episode: Episode, move: Callable[[str], AnyPath]) -> Episode:
    """With each path changed, as between the absolute one and the one that records hold."""
    return replace(episode, streams=[stream.relocated(move) for stream in episode.streams])


class PictureFormat(NamedTuple):
    width: int
    height: int
    codec: str


def episode_facts(episode: Episode, picture: PictureFormat | None) -> dict[str, Fact]:
    """The catalog's columns that every source has. `picture` is that of the first camera."""
    facts: dict[str, Fact] = {
        "robot_type": episode.robot_type,
        "fps": episode.fps,
        "cameras": [camera.name for camera in episode.cameras],
        "num_cameras": len(episode.cameras),
    }
    for name in episode.signals.keys() & {STATE, ACTION}:
        facts[f"{name}_dim"] = episode.signals[name].dim
    facts |= picture._asdict() if picture else {}
    return {name: facts[name] for name in sorted(facts) if facts[name] is not None}
