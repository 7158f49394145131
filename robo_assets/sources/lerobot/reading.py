"""Where the checks found an episode's rows and frames, and the streams that follow from it."""

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Stream
from robo_assets.formats.lerobot.keys import Columns, short_name
from robo_assets.formats.video.format import VideoFormat
from robo_assets.readers.parquet import ParquetColumns
from robo_assets.sources.lerobot.arms import JOINTS, is_so_arm
from robo_assets.sources.lerobot.check_records import StoredColumn
from robo_assets.sources.lerobot.description import Description
from robo_assets.sources.lerobot.streams import lerobot_camera, lerobot_signals

_SO_ARM_PARTS = {"single_arm": (0, 5), "gripper": (5, 6)}  # as GR00T names them


class StoredRaw(Struct, frozen=True, gc=False):
    path: str  # relative to the dataset


class CameraReading(Struct, frozen=True, gc=False):
    """`first`, `positions` and `clock` are as in the index."""

    feature: str
    file: StoredRaw
    first: int
    positions: list[int] | None
    clock: tuple[float, float] | None
    # The tables of release 1.0.0 lack these:
    count: int | None = None  # of the rows that have a picture
    size: tuple[int, int] | None = None
    own_frames: tuple[int, int] | None = None
    content_hash: str | None = None
    format: VideoFormat | None = None


class TaskChange(Struct, frozen=True, gc=False):
    frame: int
    task: str


class Reading(Struct, frozen=True, gc=False):
    """How to read an episode, less any camera that is at fault."""

    num_frames: int
    data_file: StoredRaw
    first_row: int
    cameras: list[CameraReading]
    task_changes: list[TaskChange]
    columns: Columns | None = None  # None: LeRobot's own names
    stored: list[StoredColumn] = []
    broken_cameras: list[tuple[str, str]] = []  # each with its fault


def described(dataset: str, shared: Description, reading: Reading, row: EpisodeRow) -> Episode:
    """`dataset` is its folder's absolute path."""
    fps, robot_type = row.facts.get("fps"), row.facts.get("robot_type")
    robot_type = robot_type if isinstance(robot_type, str) else None
    signals = _signals(f"{dataset}/{reading.data_file.path}", shared, reading, robot_type)
    cameras = [_camera(dataset, reading, camera) for camera in reading.cameras]
    return Episode(
        id=row.episode_id,
        task=row.task,
        content_hash=row.content_hash,
        robot_type=robot_type,
        fps=float(fps) if isinstance(fps, int | float) else None,
        num_steps=row.num_frames if reading.stored else reading.num_frames,
        streams=[*signals.values(), *cameras],
        task_changes=[(change.frame, change.task) for change in reading.task_changes],
        broken_cameras=dict(reading.broken_cameras),
        unread_columns=[column.name for column in reading.stored if not column.dtype],
        license=shared.license,
        only_keyframes_checked=shared.only_keyframes_checked,
    )


def _signals(
    path: str, shared: Description, reading: Reading, robot_type: str | None
) -> dict[str, Stream]:
    columns = reading.columns or Columns()
    stored = {column.name: column for column in reading.stored if column.dtype}
    groups = {STATE: columns.state, ACTION: columns.action}
    taken = {*columns.state, *columns.action, *groups, *Columns().state}
    groups |= {name: (name,) for name in stored if name not in taken}
    signals = lerobot_signals(path, reading.first_row, columns)
    for name, group in groups.items() if stored else ():
        dtypes = {str(stored[column].dtype) for column in group}
        if name in (STATE, ACTION):
            dtypes = {"float64" if "float64" in dtypes else "float32"}
        dim, names = sum(stored[column].dim for column in group), shared.names.get(name, ())
        is_arm = name in (STATE, ACTION) and dim == len(JOINTS) and is_so_arm(robot_type)
        dtype = dtypes.pop()
        signals[name] = Stream(
            name=name,
            data=Locator.of(path, ParquetColumns(group)),
            kind="text" if dtype == "string" else "vector",
            dtype=dtype,
            shape=(dim,),
            first=reading.first_row,
            names=names if len(names) == dim else (),
            parts=shared.parts.get(name) or (_SO_ARM_PARTS if is_arm else {}),
            control="absolute" if is_arm and name == ACTION else "unknown",
        )
    if shared.delta_parts:
        absolute = [part for part in signals[ACTION].parts if part not in shared.delta_parts]
        signals[ACTION] = replace(signals[ACTION], control="delta", absolute_parts=absolute)
    return signals


def _camera(dataset: str, reading: Reading, camera: CameraReading) -> Stream:
    stream = lerobot_camera(
        short_name(camera.feature),
        f"{dataset}/{camera.file.path}",
        camera.feature if camera.file == reading.data_file else None,
        camera.count or reading.num_frames,
        camera.first,
        camera.positions,
        camera.clock,
    )
    return replace(
        stream.sized(camera.size),
        content_hash=camera.content_hash,
        own_frames=camera.own_frames,
        video_format=camera.format,
    )
