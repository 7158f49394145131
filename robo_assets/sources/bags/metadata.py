"""A ROS 2 bag's metadata.yaml. The files are read without it, and then held to what it says."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import some
from robo_assets.formats.json_values import json_value
from robo_assets.storage import open_file
from robo_assets.storage.files import reading

_WITHOUT_IT = "Or delete metadata.yaml, to read the files as they are."


class BagMetadata(Struct, frozen=True):
    relative_file_paths: list[str]
    message_count: int
    custom_data: dict[str, Any] | None = None


class _File(Struct):
    rosbag2_bagfile_information: BagMetadata


def read_metadata(path: Path, files: Sequence[Path]) -> BagMetadata:
    """Raises BadInput unless it lists just these files."""
    try:
        with reading(path), open_file(path) as file:
            stated = msgspec.convert(json_value(yaml.safe_load(file)), _File)
    except (yaml.YAMLError, ValueError, msgspec.ValidationError, RecursionError) as cause:
        text = f"It is not as rosbag2 writes it ({' '.join(str(cause).split())[:120]})."
        remedy = f"Run `ros2 bag reindex`. {_WITHOUT_IT}"
        raise BadInput("bag_metadata", path, text, remedy) from cause
    metadata = stated.rosbag2_bagfile_information
    listed = {_unpacked(PurePosixPath(name).name) for name in metadata.relative_file_paths}
    present = {_unpacked(file.name) for file in files}
    if absent := sorted(listed - present):
        text = f"It lists {some(absent)}, which the folder does not have."
        raise BadInput("bag_metadata", path, text, f"Copy the whole bag. {_WITHOUT_IT}")
    if others := sorted(present - listed):
        text = f"It does not list {some(others)}, which may be another recording, or a copy."
        raise BadInput("bag_metadata", path, text, f"Move that out of the folder. {_WITHOUT_IT}")
    return metadata


def count_findings(path: Path, metadata: BagMetadata, count: int) -> list[Finding]:
    if count >= metadata.message_count:
        return []
    cause = f"It counts {metadata.message_count:,} messages, and the bag's files hold {count:,}."
    return [warning("bag_cut_off", path, cause, "Copy the bag again, if the original has more.")]


def _unpacked(name: str) -> str:
    return name.removesuffix(".zstd")
