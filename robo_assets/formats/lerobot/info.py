"""A LeRobot dataset's meta/info.json: its version, rate, cameras and path templates."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.formats.json_files import read_json
from robo_assets.formats.so100_index import ACTION, JOINTS, STATE

INFO_FILE = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")
MAX_FPS = 10_000

_MEND = "Mend it, or copy the dataset again."
_NUMBER_FORMAT = re.compile(r"(0\d{1,2})?d?")


@dataclass(frozen=True)
class DatasetInfo:
    path: Path
    version: str
    robot_type: str | None
    fps: float
    total_episodes: int | None
    chunks_size: int
    data_path: str
    video_path: str
    videos: tuple[str, ...]  # the features of cameras with video files
    images: tuple[str, ...]  # and of those with their pictures in the parquet
    dimensions: dict[str, int]  # of the action and the state, where declared
    action_names: tuple[str, ...]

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


def read_info(dataset: Path, findings: list[Finding]) -> DatasetInfo:
    path = dataset / INFO_FILE
    declared = read_json(path, findings)
    if not isinstance(declared, dict):
        raise invalid_metadata(path, "It holds no JSON object.")
    version = declared.get("codebase_version")
    if version not in VERSIONS:
        cause = f"Its codebase_version is {version!r:.60}; only {', '.join(VERSIONS)} are read."
        raise BadInput("lerobot_version", path, cause, "Convert it with LeRobot's scripts.")
    features = declared.get("features")
    if not isinstance(features, dict) or not all(isinstance(f, dict) for f in features.values()):
        raise invalid_metadata(path, "`features` must give an object for each feature.")
    fps = declared.get("fps")
    if isinstance(fps, bool) or not isinstance(fps, int | float) or not 0 < fps <= MAX_FPS:
        raise invalid_metadata(path, f"`fps` is {fps!r:.60}, not a rate up to {MAX_FPS:,}.")
    robot_type = declared.get("robot_type")
    if not isinstance(robot_type, str | None):
        raise invalid_metadata(path, f"`robot_type` is {robot_type!r:.60}, not text.")
    chunks_size = whole_number(declared.get("chunks_size", 1000))
    if not chunks_size:
        raise invalid_metadata(path, "`chunks_size` must be a whole number above 0.")

    findings += _misordered_joints(path, features)
    kinds = _camera_kinds(path, features, findings)
    videos = tuple(key for key, kind in kinds.items() if kind == "video")
    place = (
        {"chunk_index", "file_index"} if version == "v3.0" else {"episode_chunk", "episode_index"}
    )
    return DatasetInfo(
        path=path,
        version=version,
        robot_type=robot_type,
        fps=float(fps),
        total_episodes=whole_number(declared.get("total_episodes")),
        chunks_size=chunks_size,
        data_path=_template(path, declared, "data_path", place),
        video_path=_template(path, declared, "video_path", {*place, "video_key"}) if videos else "",
        videos=videos,
        images=tuple(key for key, kind in kinds.items() if kind == "image"),
        dimensions={key: size for key in (ACTION, STATE) if (size := _size(features.get(key, {})))},
        action_names=_names(features.get(ACTION, {}).get("names")),
    )


def whole_number(value: Any) -> int | None:
    """Counts and indices are doubles in some datasets. None for anything else, or below 0."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 2**53 and value == int(value) else None


def invalid_metadata(path: Path, cause: str) -> BadInput:
    return BadInput("lerobot_metadata", path, cause, _MEND)


def _camera_kinds(path: Path, features: dict[str, Any], findings: list[Finding]) -> dict[str, str]:
    kinds = {}
    for key, feature in sorted(features.items()):
        if (dtype := feature.get("dtype")) not in ("video", "image"):
            if key.startswith("observation.images."):
                cause = f"{key} has the dtype {dtype!r:.60}, so it is not read as a camera."
                remedy = 'If it is one, make that "video" or "image".'
                findings.append(warning("camera_dtype", path, cause, remedy))
            continue
        notes = [n for n in (feature.get("info"), feature.get("video_info")) if isinstance(n, dict)]
        if any(n.get("is_depth_map") or n.get("video.is_depth_map") for n in notes):
            findings.append(info("depth_map", path, f"{key} is a depth map, and is not read."))
        else:
            kinds[key] = dtype
    return kinds


def _misordered_joints(path: Path, features: dict[str, Any]) -> Iterator[Finding]:
    """Training sets pool joints by position, whatever their names."""
    for key in (STATE, ACTION):
        names = _names(features.get(key, {}).get("names"))
        joints = [joint for name in names for joint in JOINTS if joint in name.lower()]
        if sorted(joints) == sorted(JOINTS) and tuple(joints) != JOINTS:
            cause = (
                f"{key} names its joints in the order {', '.join(joints)}. They are read as "
                f"stored, and a training set takes them for {', '.join(JOINTS)}."
            )
            remedy = "Reorder the values and names, or leave the dataset out with `where`."
            yield warning("joint_order", path, cause, remedy)


def _template(path: Path, declared: dict[str, Any], name: str, fields: set[str]) -> str:
    """`str.format` can read attributes and pad without end, so only plain fields pass."""
    template = declared.get(name)
    if not isinstance(template, str):
        raise invalid_metadata(path, f"`{name}` is {template!r:.60}, not a path template.")
    try:
        parts = [part for part in Formatter().parse(template) if part[1] is not None]
    except ValueError as failure:
        raise invalid_metadata(path, f"`{name}` is no template: {failure}.") from None
    for _, field, spec, conversion in parts:
        plain = not spec or (field != "video_key" and _NUMBER_FORMAT.fullmatch(spec))
        if field not in fields or conversion or not plain:
            allowed = ", ".join(f"{{{field}}}" for field in sorted(fields))
            cause = (
                f"`{name}` is {template[:200]!r}; it may hold only {allowed}, zero-padded or not."
            )
            raise invalid_metadata(path, cause)
    if absent := fields - {"episode_chunk", "chunk_index"} - {part[1] for part in parts}:
        raise invalid_metadata(
            path, f"`{name}` lacks {{{min(absent)}}}, so it names too few files."
        )
    return template


def _size(feature: dict[str, Any]) -> int | None:
    shape = feature.get("shape")
    return whole_number(shape[0]) if isinstance(shape, list) and len(shape) == 1 else None


def _names(names: Any) -> tuple[str, ...]:
    """From a list, from `{"motors": [...]}`, or from `{name: position}`."""
    if isinstance(names, dict):
        groups = [group for group in names.values() if isinstance(group, list)]
        places = {name: whole_number(place) or 0 for name, place in names.items()}
        names = [name for group in groups for name in group] or sorted(
            places, key=places.__getitem__
        )
    return tuple(map(str, names)) if isinstance(names, list) else ()
