"""The index.json of an SO-100 set.

Every key that the original script does not read has a default, so its index decodes too.
"""

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import astuple

from robo_assets.formats.lerobot.keys import Columns
from robo_assets.sets.index import Split
from robo_assets.sets.indexed_files import IndexedFile

FORMAT_VERSION = 1
CAMERAS = ("observation.images.image", "observation.images.image2")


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


class LeftOutGroup(Struct, frozen=True):
    """Episodes that the set `all` leaves out, because they disagree with its own."""

    episodes: int
    datasets: list[str]
    reason: str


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
    left_out: list[LeftOutGroup] | UnsetType = UNSET  # absent from the file unless there are any


class _ScriptEpisode(Struct, gc=False):
    dataset: str
    episode_index: int
    task: str
    task_index: int
    num_frames: int


class _ScriptSummary(Struct):
    episodes: int
    total_frames: int


class ScriptIndex(Struct):
    """The script's keys. Another tool's further ones may have our names, but not our meaning."""

    tasks: list[str]
    summary: _ScriptSummary
    episodes: list[_ScriptEpisode]

    def as_index(self) -> Index:
        return Index(
            summary=Summary(self.summary.episodes, self.summary.total_frames),
            tasks=self.tasks,
            episodes=[IndexedEpisode(*astuple(episode)) for episode in self.episodes],
        )
