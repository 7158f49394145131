"""A LeRobot dataset's meta/info.json: its version, rate, cameras and path templates."""

import os
import re
from collections.abc import Container
from dataclasses import dataclass
from string import Formatter
from typing import Any, NamedTuple

import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, info, warning
from robo_assets.core.limits import MAX_FPS as MAX_FPS
from robo_assets.core.limits import RATES, is_rate
from robo_assets.core.names import printable
from robo_assets.formats.depth.format import DepthFormat, Quantization, depth_unit
from robo_assets.formats.json_files import read_json
from robo_assets.formats.json_values import json_value
from robo_assets.formats.lerobot.defects import Defects
from robo_assets.formats.lerobot.keys import ACTION, RELATIVE_SLICES, TRAIN
from robo_assets.formats.lerobot.names import flat_names, is_nested

INFO_FILE = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")

_MEND = "Mend it, or copy the dataset again."
_CHUNKS_SIZE = 1000
_DEFINED = re.compile(
    r"codebase_version|robot_type|fps|features|splits|tools|chunks_size|total_\w+"
    r"|(data|video)_(path|files_size_in_mb)|files_size_in_mb"
)
_FEATURE_KEYS = ("dtype", "shape", "names", "fps", RELATIVE_SLICES)
_CAMERA_KEYS = (*_FEATURE_KEYS, "info", "video_info")
_RANGE = re.compile(r"\s*([0-9]{0,15})\s*:\s*([0-9]{0,15})\s*")
_NUMBER_FORMAT = re.compile(r"(0\d{1,2})?d?")
_VERSION = re.compile(r"\s*[vV]?(\d)(?:\.(\d)(?:\.0)?)?\s*")
_DECIMAL = re.compile(r"\s*[0-9]+(\.[0-9]*)?\s*")
# What public datasets call a template's fields, and what the version calls them.
_FIELD = re.compile(r"(?<=\{)\w+")
_CAMERA_FIELDS = dict.fromkeys(["image_key", "camera_key"], "video_key")
_V2_FIELDS = {"chunk_index": "episode_chunk", **_CAMERA_FIELDS}
_V3_FIELDS = {"episode_chunk": "chunk_index", "episode_file": "file_index", **_CAMERA_FIELDS}


class Vector(NamedTuple):
    """A feature that is no camera, as far as it is declared."""

    size: int | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class DatasetInfo:
    path: str
    version: str
    robot_type: str | None
    fps: float
    total_episodes: int | None
    chunks_size: int
    data_path: str
    video_path: str
    videos: tuple[str, ...]  # the features of cameras with video files
    images: tuple[str, ...]  # and of those with their pictures in the parquet
    vectors: dict[str, Vector]
    depth: dict[str, DepthFormat]  # those of the cameras that are declared as depth maps
    tools: list[Any]  # that its language may call
    other_keys: list[str]  # that LeRobot does not define
    splits: dict[str, Container[int]]  # each one's episodes; empty if there is only `train`
    relative_slices: Any = None  # of an action that an export has made relative

    def split_of(self, episode: int) -> str | None:
        """Where ranges overlap, the one that holds the episode out of training counts."""
        names = [name for name, episodes in self.splits.items() if episode in episodes]
        return min(names, key=lambda name: name == TRAIN, default=None)

    @property
    def packed(self) -> bool:
        """Whether episodes share files, as in v3.0."""
        return self.version == "v3.0"

    def file(self, template: str, **fields: int | str) -> str:
        """The path that `data_path` or `video_path` names, relative to the dataset."""
        name = os.path.normpath(template.format(**fields))
        if os.path.isabs(name) or name.partition("/")[0] == ".." or "\0" in name:
            cause = f"The template {template[:200]!r} names a file outside the dataset."
            raise BadInput("path_outside_dataset", self.path, cause, _MEND)
        return name


def read_info(dataset: AnyPath, findings: list[Finding]) -> DatasetInfo:
    """Raises BadInput with every value that is unusable."""
    path = os.path.join(dataset, INFO_FILE)
    declared = _declared(path, findings)
    defects = Defects(dataset)

    def refuse(cause: str) -> None:
        defects.found.append(invalid_metadata(path, cause).finding)

    features: Any = declared.get("features")
    if not isinstance(features, dict) or not all(isinstance(f, dict) for f in features.values()):
        refuse("`features` must give an object for each feature.")
        features = {}
    fps: Any = declared.get("fps")
    if not is_rate(fps):
        refuse(f"`fps` is {fps!r:.60}, not a rate {RATES}.")
    robot_type = declared.get("robot_type")
    if not isinstance(robot_type, str | None):
        refuse(f"`robot_type` is {robot_type!r:.60}, not text.")
    chunks_size = whole_number(declared.get("chunks_size", _CHUNKS_SIZE)) or 0
    if not chunks_size:
        refuse("`chunks_size` must be a whole number above 0.")
    kinds = _camera_kinds(path, features, findings)
    videos = tuple(key for key, kind in kinds.items() if kind == "video")
    depth = {}
    for key in (key for key in kinds if _is_depth(features[key])):
        with defects.noting():
            depth[key] = _depth_format(path, key, features[key])
    templates = {}
    for name in ("data_path", "video_path") if videos else ("data_path",):
        with defects.noting():
            templates[name] = _template(path, declared, name, findings)
    with defects.noting():
        splits = _splits(path, declared.get("splits"))
    defects.raise_any()

    other_keys = [key for key in declared if not _DEFINED.fullmatch(key)]
    for key, feature in features.items():
        known = _CAMERA_KEYS if key in kinds else _FEATURE_KEYS
        stated = (name for name, value in feature.items() if value not in (None, "", {}, []))
        other_keys += [f"features.{key}.{name}" for name in stated if name not in known]
    return DatasetInfo(
        path=path,
        version=declared["codebase_version"],
        robot_type=robot_type,
        fps=float(fps),
        total_episodes=whole_number(declared.get("total_episodes")),
        chunks_size=chunks_size,
        data_path=templates["data_path"],
        video_path=templates.get("video_path", ""),
        videos=videos,
        images=tuple(key for key, kind in kinds.items() if kind == "image"),
        vectors={
            key: Vector(_size(feature), _names(path, key, feature, findings))
            for key, feature in features.items()
            if key not in kinds
        },
        depth=depth,
        tools=json_value(tools) if isinstance(tools := declared.get("tools"), list) else [],
        other_keys=list(map(printable, other_keys)),
        splits=splits,
        relative_slices=features.get(ACTION, {}).get(RELATIVE_SLICES),
    )


def _splits(path: str, declared: Any) -> dict[str, Container[int]]:
    """The range of `train` is often stale, so it never keeps an episode out."""
    splits: dict[str, Container[int]] = {}
    for name, episodes in declared.items() if isinstance(declared, dict) else ():
        if isinstance(episodes, str) and (ends := _RANGE.fullmatch(episodes)):
            splits[printable(name)] = range(int(ends[1] or 0), int(ends[2] or 2**53))
        elif isinstance(episodes, list) and None not in map(whole_number, episodes):
            splits[printable(name)] = set(episodes)
        elif episodes and name != TRAIN:
            cause = (
                f'The split {name!r:.60} is {episodes!r:.60}, not a range such as "40:50", so '
                "nothing says which episodes it holds out."
            )
            raise invalid_metadata(path, cause)
    return splits if any(splits[name] for name in splits if name != TRAIN) else {}


def read_version(dataset: AnyPath) -> str:
    """One of VERSIONS, whatever else is wrong in info.json."""
    return str(_declared(os.path.join(dataset, INFO_FILE), [])["codebase_version"])


def _declared(path: str, findings: list[Finding]) -> dict[str, Any]:
    """The file's object, if it is of a version that is read."""
    declared = read_json(path)
    if not isinstance(declared, dict):
        raise invalid_metadata(path, "It holds no JSON object.")
    for key, meant in _plainly_meant(declared).items():
        findings.append(_read_as(path, f"`{key}`", declared.get(key), meant))
        declared[key] = meant
    version = declared.get("codebase_version")
    if version not in VERSIONS:
        cause = f"Its codebase_version is {version!r:.60}; only {', '.join(VERSIONS)} are read."
        raise BadInput("lerobot_version", path, cause, "Convert it with LeRobot's scripts.")
    return declared


def _plainly_meant(declared: dict[str, Any]) -> dict[str, Any]:
    """For each value that is off the spec but leaves no doubt, the value that the spec asks for."""
    meant: dict[str, Any] = {}
    if version := _VERSION.fullmatch(str(declared.get("codebase_version"))):
        meant["codebase_version"] = f"v{version[1]}.{version[2] or 0}"
    for key in ("fps", "chunks_size"):
        if isinstance(text := declared.get(key), str) and _DECIMAL.fullmatch(text):
            meant[key] = float(text)
    if declared.get("chunks_size", _CHUNKS_SIZE) in (None, 0):
        meant["chunks_size"] = _CHUNKS_SIZE
    return {key: value for key, value in meant.items() if value != declared[key]}


def _read_as(path: str, what: str, written: Any, meant: Any) -> Finding:
    return info("metadata_off_spec", path, f"{what} is {written!r:.200}, and is read as {meant!r}.")


def whole_number(value: Any) -> int | None:
    """Counts and indices are doubles in some datasets. None for anything else, or below 0."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 2**53 and value == int(value) else None


def invalid_metadata(path: str, cause: str) -> BadInput:
    return BadInput("lerobot_metadata", path, cause, _MEND)


def _camera_kinds(path: str, features: dict[str, Any], findings: list[Finding]) -> dict[str, str]:
    kinds = {}
    for key, feature in sorted(features.items()):
        dtype = feature.get("dtype")
        if (meant := str(dtype).strip().lower()) != dtype and meant in ("video", "image"):
            findings.append(_read_as(path, f"The dtype of {key}", dtype, meant))
            dtype = meant
        if dtype not in ("video", "image"):
            if key.startswith("observation.images."):
                cause = f"{key} has the dtype {dtype!r:.60}, so it is not read as a camera."
                remedy = 'If it is one, make that "video" or "image".'
                findings.append(warning("camera_dtype", path, cause, remedy))
            continue
        kinds[key] = dtype
    return kinds


def _camera_notes(feature: dict[str, Any]) -> dict[str, Any]:
    """Its `info`, under any of the names and prefixes that lerobot has used."""
    tables = (feature.get("video_info"), feature.get("info"))
    pairs = (pair for table in tables if isinstance(table, dict) for pair in table.items())
    return {name.removeprefix("video."): value for name, value in pairs if value is not None}


def _is_depth(feature: dict[str, Any]) -> bool:
    tables = (feature.get("video_info"), feature.get("info"))
    names = ("is_depth_map", "video.is_depth_map")
    return any(table.get(name) for table in tables if isinstance(table, dict) for name in names)


def _depth_format(path: str, key: str, feature: dict[str, Any]) -> DepthFormat:
    """Its type is known only once a frame has been read."""
    notes = _camera_notes(feature)
    try:
        stated = {name: notes[name] for name in Quantization.__struct_fields__ if name in notes}
        codes = msgspec.convert(stated, Quantization)
    except msgspec.ValidationError as failure:
        raise invalid_metadata(path, f"The depth codes of {key} are unusable: {failure}.") from None
    has_logarithms = not codes.use_log or codes.depth_min + codes.shift > 0
    if not (0 <= codes.depth_min < codes.depth_max < 1e6 and has_logarithms and codes.shift < 1e6):
        raise invalid_metadata(path, f"The depth codes of {key} give no range: {stated}.")
    return DepthFormat(unit=depth_unit(notes.get("depth_unit")), quantization=codes)


def _template(path: str, declared: dict[str, Any], name: str, findings: list[Finding]) -> str:
    """`str.format` can read attributes and pad without end, so only plain fields pass."""
    template, packed = declared.get(name), declared["codebase_version"] == "v3.0"
    if not isinstance(template, str):
        raise invalid_metadata(path, f"`{name}` is {template!r:.60}, not a path template.")
    usual = _V3_FIELDS if packed else _V2_FIELDS
    meant = _FIELD.sub(lambda field: usual.get(field[0], field[0]), template)
    try:
        parts = [part for part in Formatter().parse(meant) if part[1] is not None]
    except ValueError as failure:
        raise invalid_metadata(path, f"`{name}` is no template: {failure}.") from None
    fields = {*usual.values(), "episode_index"} - ({"video_key"} if name == "data_path" else set())
    for _, field, spec, conversion in parts:
        plain = not spec or (field != "video_key" and _NUMBER_FORMAT.fullmatch(spec))
        if field not in fields or conversion or not plain:
            allowed = ", ".join(f"{{{field}}}" for field in sorted(fields))
            cause = (
                f"`{name}` is {template[:200]!r}; it may hold only {allowed}, zero-padded or not."
            )
            raise invalid_metadata(path, cause)
    absent = fields - {part[1] for part in parts}
    if "video_key" in absent or absent >= fields & {"file_index", "episode_index"}:
        lacking = min(absent & {"video_key", "file_index" if packed else "episode_index"})
        raise invalid_metadata(path, f"`{name}` lacks {{{lacking}}}, so it names too few files.")
    findings += [_read_as(path, f"`{name}`", template, meant)] if meant != template else []
    return meant


def _size(feature: dict[str, Any]) -> int | None:
    shape = feature.get("shape")
    return whole_number(shape[0]) if isinstance(shape, list) and len(shape) == 1 else None


def _names(
    path: str, key: str, feature: dict[str, Any], findings: list[Finding]
) -> tuple[str, ...]:
    """Nested names count only if they come to one name for each number of a vector."""
    written = feature.get("names")
    names = flat_names(written)
    if not is_nested(written):
        size = _size(feature)
        if names and size not in (None, 1, len(names)) and len(names) > 1:
            cause = f"{key} has {size:,} numbers and {len(names):,} names, which are not used."
            findings.append(warning("names_unusable", path, cause, "Give each number a name."))
        return names
    shape = feature.get("shape", [len(names)])
    if shape in ([len(names)], [1, len(names)]) and len(set(names)) == len(names):
        cause = f"The names of {key} are nested, and are read in order: {', '.join(names):.200}."
        findings.append(info("metadata_off_spec", path, cause))
        return names
    cause = (
        f"The names of {key} are nested, and do not give each number of the shape {shape!r:.60} "
        "a name of its own. They are not used."
    )
    findings.append(warning("names_unusable", path, cause, "Make `names` one flat list."))
    return ()
