"""One episode of any source: where its numbers and its pictures lie. It holds none of them."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.findings import AnyPath
from robo_assets.core.manifest import Fact
from robo_assets.formats.video.format import VideoFormat

STATE, ACTION, TIMESTAMP = "state", "action", "timestamp"  # the usual names of signals
MAX_PNG_PIXELS = 8192 * 8192


class Conversion(Struct, frozen=True, omit_defaults=True):
    """Joint `i` is read as `recorded[order[i]] * scale[i] + offset[i]`. Empty: no such change."""

    order: tuple[int, ...] = ()
    scale: tuple[float, ...] = ()
    offset: tuple[float, ...] = ()  # given wherever `scale` is


class _Signal(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    """A vector for each step. Step 0 is row `first_row` of the file."""

    path: str
    first_row: int = 0
    dim: int | None = None  # None where only reading it would tell
    names: Sequence[str] = ()  # of the dimensions, if known
    control: Literal["absolute", "delta", "unknown"] = "unknown"  # of an action
    dtype: str = "float32"  # as it is read: numpy's name, or "string"
    parts: dict[str, tuple[int, int]] = {}  # named slices, such as an arm and its gripper
    absolute_parts: Sequence[str] = ()  # of a delta action, the slices that are no deltas
    conversion: Conversion | None = None  # by a set's `convert`; `names` stay in the recorded order

    def row(self, step: int) -> int:
        return self.first_row + step


class ParquetSignal(_Signal, frozen=True):
    columns: Sequence[str]  # side by side
    is_clock: bool = False  # one number a row, which keeps all its digits


class Hdf5Signal(_Signal, frozen=True):
    datasets: Sequence[str]  # side by side
    order: Sequence[int] = ()  # of their columns, where it is not the stored one


class CsvSignal(_Signal, frozen=True):
    """The columns `names`, in every `stride`-th row of a table that also has `other_columns`."""

    other_columns: Sequence[str] = ()
    stride: int = 1
    filled: bool = False  # an absent column is zeros, and a blank repeats the value before it

    def row(self, step: int) -> int:
        return (self.first_row + step) * self.stride


class PtSignal(_Signal, frozen=True):
    key: str


class _Track(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    """One camera. A *position* counts its file's frames from 0, in the order they are shown."""

    camera: str
    path: str
    count: int | None = None  # of steps; None for an episode whose frames could not be matched
    first: int = 0  # where the episode's own frames start
    positions: Sequence[int] | None = None  # each step's, where they are not consecutive
    # Of the pictures as they are read. A set needs them; elsewhere they may be unknown.
    height: int | None = None
    width: int | None = None
    # Of its own pictures, where the file also holds others' and may grow. Else the file's counts.
    content_hash: str | None = None

    def position(self, step: int) -> int:
        return self.first + step if self.positions is None else self.positions[step]


class VideoTrack(_Track, frozen=True):
    upright: bool = False  # turn it as a player would; else it is read as stored
    # Of a steady video: the time of position 0 and the period, in seconds. It saves a scan.
    clock: tuple[float, float] | None = None
    seconds: Sequence[float] | None = None  # each step's time, where only that is known
    own_frames: tuple[int, int] | None = None  # from and to, where others' episodes share the file
    format: VideoFormat | None = None  # a set needs it


class ParquetTrack(_Track, frozen=True):
    """Encoded pictures in a column. A position is a row."""

    column: str


class Hdf5Track(_Track, frozen=True):
    dataset: str  # (T, H, W, 3), unless it is `encoded`
    encoded: bool = False  # each row is a JPEG or a PNG picture, perhaps padded with zeros
    upside_down: bool = False  # its rows are stored from the bottom up, as OpenGL gives them
    bgr: bool = False  # red and blue are stored in each other's place


class ReplayTrack(_Track, frozen=True):
    """Pictures that MuJoCo renders from a demo's states. `camera` may have been renamed."""

    demo: str  # the group in the HDF5 file `path`
    model_camera: str  # as the model names it
    asset_folders: Sequence[str] = ()  # further places to look for meshes and textures


class PngTrack(_Track, frozen=True):
    files: Sequence[str]  # in the folder `path`, by position


class ShardTrack(_Track, frozen=True):
    """Frames that have been cut into .pt files of (N, 3, H, W)."""

    key: str
    pieces: Sequence[tuple[str, int, int]]  # in order: the file, the first row, the row count


Signal = ParquetSignal | Hdf5Signal | CsvSignal | PtSignal
Track = VideoTrack | ParquetTrack | Hdf5Track | ReplayTrack | PngTrack | ShardTrack


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Paths are absolute. `EpisodeReader` turns its signals and tracks into arrays and pictures."""

    id: str = ""
    task: str = ""
    content_hash: str | None = None
    robot_type: str | None = None
    fps: float | None = None
    num_steps: int | None = None  # None if it is too broken to tell
    signals: dict[str, Signal] = {}  # STATE, ACTION, TIMESTAMP, and further columns by their names
    cameras: Sequence[Track] = ()
    task_changes: Sequence[tuple[int, str]] = ()  # each later step at which the task changes
    seconds: Sequence[float] | None = None  # each step's time, where no signal has it
    broken_cameras: dict[str, str] = {}  # those that have no track, each with its fault
    # What a set needs and the recording does not say, "state" or "task", each with its remedy.
    lacks: dict[str, str] = {}
    unread_columns: Sequence[str] = ()  # further columns that no signal can hold
    license: str | None = None  # several are joined by commas
    only_keyframes_checked: bool = False

    @property
    def paths(self) -> list[str]:
        """Of its signals and tracks, each once."""
        return list(dict.fromkeys(part.path for part in (*self.signals.values(), *self.cameras)))


def relocated(episode: Episode, move: Callable[[str], AnyPath]) -> Episode:
    """With each path changed, as between the absolute one and the one that records hold."""
    signals = episode.signals.items()
    return replace(
        episode,
        signals={name: replace(signal, path=str(move(signal.path))) for name, signal in signals},
        cameras=[replace(track, path=str(move(track.path))) for track in episode.cameras],
    )


class PictureFormat(NamedTuple):
    width: int
    height: int
    codec: str


def episode_facts(episode: Episode, picture: PictureFormat | None) -> dict[str, Fact]:
    """The catalog's columns that every source has. `picture` is that of the first camera."""
    facts: dict[str, Fact] = {
        "robot_type": episode.robot_type,
        "fps": episode.fps,
        "cameras": [track.camera for track in episode.cameras],
        "num_cameras": len(episode.cameras),
    }
    for name in episode.signals.keys() & {STATE, ACTION}:
        facts[f"{name}_dim"] = episode.signals[name].dim
    facts |= picture._asdict() if picture else {}
    return {name: facts[name] for name in sorted(facts) if facts[name] is not None}
