"""The index.json of an SO-100 set, and the stats.json of any set.

Every key that the original script does not read has a default, so its index decodes too.
"""

from typing import Any, Literal

from msgspec import Struct

FORMAT_VERSION = 1
INDEX_FILE = "index.json"
STATS_FILE = "stats.json"

CAMERAS = ("observation.images.image", "observation.images.image2")
STATE = "observation.state"
ACTION = "action"
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")

Split = Literal["train", "validation"]


class IndexedFile(Struct, frozen=True, array_like=True, gc=False):
    path: str  # relative to the data root
    bytes: int
    hash: str  # as `core.digest.hash_file` gives it
    # Of a video with a steady rate: the time of position 0 and the period, in seconds. Every
    # frame is within an eighth of a period of that line, so a reader can seek without a scan.
    clock: tuple[float, float] | None = None


class Footage(Struct, frozen=True, array_like=True, gc=False):
    """Where one camera's pictures of one episode are.

    A position counts a video's frames in presentation order, from 0. Where the pictures are in
    the parquet, `file` is the data file and a position is a row of it.
    """

    file: int  # into `Index.files`
    first: int  # the position that the episode's first row shows
    positions: list[int] | None = None  # of every row, where they are not consecutive


class IndexedEpisode(Struct, frozen=True, omit_defaults=True, gc=False):
    dataset: str  # relative to the data root
    episode_index: int
    task: str  # of its first frame
    task_index: int  # into `Index.tasks`
    num_frames: int  # without the last rows, if a camera has no picture for them
    split: Split = "train"
    data_file: int | None = None  # into `Index.files`
    first_row: int = 0  # in the data file; the episode's rows follow it without a break
    footage: tuple[Footage, ...] = ()  # in the order of CAMERAS
    task_changes: tuple[tuple[int, int], ...] = ()  # (frame, index into `Index.tasks`)
    first_step: int = 0  # of the raw episode; `first_row`, `footage` and frames start there


class Columns(Struct, frozen=True):
    """Where a dataset's parquet files hold each vector. Several columns go side by side."""

    state: tuple[str, ...] = (STATE,)
    action: tuple[str, ...] = (ACTION,)


class IndexedDataset(Struct, frozen=True, omit_defaults=True):
    id: str  # an episode's id is `<id>#<episode_index>`
    cameras: dict[str, str]  # each of CAMERAS -> the dataset's own feature, such as its column
    robot_type: str | None
    format_version: str
    columns: Columns | None = None  # None: LeRobot's own names


class Summary(Struct, frozen=True):
    episodes: int
    total_frames: int
    validation_episodes: int = 0
    validation_frames: int = 0
    joint_units: dict[str, int] = {}  # episodes of each


class Index(Struct, frozen=True, kw_only=True):
    format_version: int = 0  # 0: only the script's keys
    name: str = ""  # of the training set
    data_root: str | None = None  # relative to the real folder of index.json
    fps: float = 30
    height: int = 480
    width: int = 640
    summary: Summary
    tasks: list[str]
    datasets: dict[str, IndexedDataset] = {}
    episodes: list[IndexedEpisode]
    files: list[IndexedFile] = []


class FeatureStats(Struct, frozen=True, omit_defaults=True):
    """One value for each dimension, over the frames of the training episodes."""

    mean: list[Any]
    std: list[Any]
    min: list[Any] | None = None
    max: list[Any] | None = None
    q01: list[Any] | None = None
    q10: list[Any] | None = None
    q50: list[Any] | None = None
    q90: list[Any] | None = None
    q99: list[Any] | None = None
    count: list[int] | None = None  # one number, as LeRobot has it


# The script takes every key of stats.json for a feature, so the index holds the version of both.
Stats = dict[str, FeatureStats]
