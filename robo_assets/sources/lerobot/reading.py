"""Where the checks found an episode's rows and frames, and the streams that follow from it."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode import left_out
from robo_assets.episode.control import Control, contradiction
from robo_assets.episode.record import ACTION, EXTRA, STATE, Episode
from robo_assets.episode.stream import Locator, Stream, as_depth
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.lerobot import keys
from robo_assets.formats.lerobot.keys import Columns, short_name
from robo_assets.formats.video.format import VideoFormat
from robo_assets.readers.parquet import ParquetColumns
from robo_assets.sources.lerobot.arms import JOINTS, is_so_arm
from robo_assets.sources.lerobot.check_records import StoredColumn
from robo_assets.sources.lerobot.description import Description
from robo_assets.sources.lerobot.mapping import camera_names
from robo_assets.sources.lerobot.modality import Modality, annotation_columns, with_new_keys
from robo_assets.sources.lerobot.streams import lerobot_camera, lerobot_signals
from robo_assets.table.mapping import FileMapping

_SO_ARM_PARTS = {"single_arm": (0, 5), "gripper": (5, 6)}  # as GR00T names them
_SO_ARM_CONVENTION = "The actions are absolute, as lerobot records those of an SO arm."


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
    depth: DepthFormat | None = None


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
    apparent_control: Control | None = None


TextLists = Mapping[str, Mapping[int, str]]  # the dataset's tasks and subtasks, by their numbers


def described(
    dataset: str,
    shared: Description,
    reading: Reading,
    row: EpisodeRow,
    mapping: FileMapping,
    lists: TextLists,
) -> Episode:
    """`dataset` is its folder's absolute path."""
    fps, robot_type = row.facts.get("fps"), row.facts.get("robot_type")
    robot_type = robot_type if isinstance(robot_type, str) else None
    path, names = f"{dataset}/{reading.data_file.path}", camera_names(mapping)
    signals = _state_and_action(path, shared, reading)
    columns, reasons = _further_columns(path, shared, reading, mapping, lists)
    cameras = [_camera(dataset, reading, camera, mapping) for camera in reading.cameras]
    broken = {names.get(camera, camera): fault for camera, fault in reading.broken_cameras}
    seen = {short_name(one.feature) for one in reading.cameras} | dict(
        reading.broken_cameras
    ).keys()
    unread = [key for key in shared.camera_features if short_name(key) not in seen]
    stored = {column.name for column in reading.stored}
    absent = [key for key in shared.column_features if stored and key not in stored]

    modality = with_new_keys(
        shared.modality, _places([*signals.values(), *columns, *cameras], reading)
    )
    is_arm = is_so_arm(mapping.robot_type or robot_type)
    for name in signals.keys() & {STATE, ACTION}:
        signals[name] = _sliced(signals[name], modality, is_arm=is_arm)
    control = signals[ACTION].control
    question = contradiction(control, reading.apparent_control)
    conventions = {"control": _SO_ARM_CONVENTION} if control == "absolute" else {}
    described_as = {"modality": modality, "tools": shared.tools}
    return Episode(
        id=row.episode_id,
        task=row.task,
        content_hash=row.content_hash,
        robot_type=robot_type,
        fps=float(fps) if isinstance(fps, int | float) else None,
        num_steps=row.num_frames if reading.stored else reading.num_frames,
        streams=[*signals.values(), *columns, *cameras],
        task_changes=[(change.frame, change.task) for change in reading.task_changes],
        broken_cameras=broken,
        lacks={"kind of action": question} if question else {},
        left_out=dict.fromkeys(unread, left_out.LOSSY_DEPTH)
        | dict.fromkeys(absent, left_out.NOT_RECORDED)
        | reasons
        | shared.left_out,
        conventions=conventions | _pointer_convention(columns, shared.modality),
        changes=[
            f"The column {name} is {column.name}, as another has its name."
            for column in columns
            for name in column.recorded_as
            if column.name == EXTRA + name
        ],
        dataset_fields={name: value for name, value in described_as.items() if value},
        license=shared.license,
        only_keyframes_checked=shared.only_keyframes_checked,
    )


def _state_and_action(path: str, shared: Description, reading: Reading) -> dict[str, Stream]:
    """And the timestamp."""
    columns = reading.columns or Columns()
    stored = {column.name: column for column in reading.stored}
    signals = lerobot_signals(path, reading.first_row, columns)
    for name, group in ((STATE, columns.state), (ACTION, columns.action)) if stored else ():
        if not group:
            continue
        dim, names = sum(stored[column].dim for column in group), shared.names.get(name, ())
        is_double = any(stored[column].dtype == "float64" for column in group)
        signals[name] = replace(
            signals[name],
            recorded_as=group,
            dtype="float64" if is_double else "float32",
            shape=(dim,),
            names=names if len(names) == dim else (),
        )
    return signals


def _further_columns(
    path: str, shared: Description, reading: Reading, mapping: FileMapping, lists: TextLists
) -> tuple[list[Stream], dict[str, str]]:
    """They keep their names, as their dataset meant them. Also gives those that are left out."""
    chosen = reading.columns or Columns()
    given = {column: name for name, column in (mapping.columns or {}).items()}
    # What a user's mapping or an export's own columns have taken.
    taken = {STATE, ACTION, keys.STATE, *given.values()}
    streams, reasons = [], {}
    for column in reading.stored:
        texts = lists.get(column.text_list, {})
        if column.name not in given and column.name in (*chosen.state, *chosen.action):
            continue
        if column.name not in given and mapping.ignores(column.name):
            reasons[column.name] = left_out.IGNORED
        elif not column.dtype or (column.reason and column.name not in given):
            reasons[column.name] = column.reason or left_out.UNFIT_TYPE
        elif _is_unresolved(column, lists):
            reasons[column.name] = left_out.UNRESOLVED
        else:
            names = shared.names.get(column.name, ()) if column.name not in (STATE, ACTION) else ()
            stream = Stream(
                name=given.get(column.name) or EXTRA * (column.name in taken) + column.name,
                data=Locator.of(path, ParquetColumns([column.name])),
                kind="tensor" if column.shape else "vector",
                recorded_as=[column.name],
                dtype=column.dtype,
                shape=column.shape or (column.dim,),
                first=reading.first_row,
                names=names if len(names) == (len(column.shape) or column.dim) else (),
                cameras=column.cameras,
                text_list=column.text_list if texts else "",
                texts={str(number): texts[number] for number in column.numbers if number in texts},
            )
            if column.dtype == "string":
                is_language = stream.name == column.name and column.name in keys.LANGUAGE
                stream = replace(stream, kind="language" if is_language else "text")
            streams.append(stream)
    return streams, reasons


def _pointer_convention(columns: list[Stream], modality: Modality) -> dict[str, str]:
    """Of the columns that only their names mark as pointers into the list of tasks."""
    stated = annotation_columns(modality)
    pointers = (name for one in columns if one.text_list == "tasks" for name in one.recorded_as)
    if not (names := [name for name in pointers if name not in stated]):
        return {}
    sentence = (
        f"The numbers of {', '.join(names)} point into the list of tasks, as in GR00T's and "
        "Galaxea's datasets."
    )
    return {"annotations": sentence}


def _is_unresolved(column: StoredColumn, lists: TextLists) -> bool:
    """Subtasks without a list are plain numbers, and a number below 0 stands for no text."""
    texts = lists.get(column.text_list, {})
    is_plain = not column.text_list or (column.text_list == "subtasks" and not texts)
    return not is_plain and any(number >= 0 and number not in texts for number in column.numbers)


def _places(streams: list[Stream], reading: Reading) -> dict[str, tuple[str, int]]:
    """For each recorded feature, its key in an export, and where its numbers start in that."""
    widths = {column.name: column.dim for column in reading.stored}
    places: dict[str, tuple[str, int]] = {}
    for stream in streams:
        key = {STATE: keys.STATE}.get(stream.name, stream.name)
        start = 0
        for feature in stream.recorded_as:
            places.setdefault(
                feature, (keys.camera_key(stream.name) if stream.is_camera else key, start)
            )
            start += widths.get(feature, 0)
    return places


def _sliced(signal: Stream, modality: Modality, *, is_arm: bool) -> Stream:
    """With the slices that modality.json names, or else with those of an SO arm."""
    key = keys.STATE if signal.name == STATE else keys.ACTION
    entries = modality.get(signal.name, {})
    slices = {name: entry for name, entry in entries.items() if entry["original_key"] == key}
    is_arm = is_arm and signal.dim == len(JOINTS)
    parts = {name: (entry["start"], entry["end"]) for name, entry in slices.items()}
    signal = replace(signal, parts=parts or (_SO_ARM_PARTS if is_arm else {}))
    absolute = [name for name, entry in slices.items() if entry.get("absolute", True)]
    if signal.name == ACTION and len(absolute) < len(slices):
        is_relative = any(keys.RELATIVE_TO in entry for entry in slices.values())
        control = "relative" if is_relative else "delta"
        return replace(signal, control=control, absolute_parts=absolute)
    return replace(signal, control="absolute") if signal.name == ACTION and is_arm else signal


def _camera(dataset: str, reading: Reading, camera: CameraReading, mapping: FileMapping) -> Stream:
    name = short_name(camera.feature)
    stream = lerobot_camera(
        camera_names(mapping).get(name, name),
        f"{dataset}/{camera.file.path}",
        camera.feature if camera.file == reading.data_file else None,
        camera.count or reading.num_frames,
        camera.first,
        camera.positions,
        camera.clock,
    )
    stream = replace(
        stream.sized(camera.size),
        recorded_as=[camera.feature],
        content_hash=camera.content_hash,
        own_frames=camera.own_frames,
        video_format=camera.format,
    )
    if not (depth := camera.depth):
        return stream
    # lerobot's codes are metres, whatever went into them.
    unit = depth.unit if depth.quantization else mapping.depth_unit or depth.unit
    return as_depth(stream, replace(depth, unit=unit))
