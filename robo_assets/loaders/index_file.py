"""Reads index.json and stats.json, ours or those made for the original script."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch

from robo_assets.core.errors import BadInput
from robo_assets.episodes import set_index
from robo_assets.episodes.set_index import SetIndex
from robo_assets.formats.files import check_file, reading
from robo_assets.formats.json_files import read_json
from robo_assets.formats.so100_index import (
    FORMAT_VERSION,
    FeatureStats,
    Index,
    IndexedEpisode,
    Summary,
)

T = TypeVar("T")

REBUILD = "Build the index again with `robo-assets build`."


class _Version(msgspec.Struct):
    format_version: int = 0
    kind: Any = None


class _DataRootHeader(_Version):
    data_root: Any = None


class _FrozenFile(msgspec.Struct, gc=False):
    path: str
    output_path: str


class _Snapshot(msgspec.Struct):
    home: str = "../.."
    files: list[_FrozenFile] = []


class _ScriptEpisode(msgspec.Struct, gc=False):
    dataset: str
    episode_index: int
    task: str
    task_index: int
    num_frames: int


class _ScriptSummary(msgspec.Struct):
    episodes: int
    total_frames: int


class _ScriptIndex(msgspec.Struct):
    """Another tool's further keys may have our names, and mean something else."""

    tasks: list[str]
    summary: _ScriptSummary
    episodes: list[_ScriptEpisode]


def read_index(path: Path) -> Index | SetIndex:
    content = _content(path)
    header = _decode(path, content, _Version)
    version = header.format_version
    is_general = bool(version) and header.kind == set_index.KIND
    if version > (newest := set_index.FORMAT_VERSION if is_general else FORMAT_VERSION):
        cause = f"Its format is version {version}; this robo-assets reads up to {newest}."
        raise BadInput("index_too_new", path, cause, "Upgrade robo-assets in this environment.")
    if is_general:
        return _decode(path, content, SetIndex)
    if version:
        return _decode(path, content, Index)
    script_index = _decode(path, content, _ScriptIndex)
    return Index(
        summary=Summary(script_index.summary.episodes, script_index.summary.total_frames),
        tasks=script_index.tasks,
        episodes=[
            IndexedEpisode(*msgspec.structs.astuple(episode)) for episode in script_index.episodes
        ],
    )


def read_data_root(path: Path) -> Path:
    """Where the raw data lay, seen from the index."""
    header = _decode(path, _content(path), _DataRootHeader)
    if not header.format_version or not isinstance(header.data_root, str):
        cause = "It does not say where its datasets are."
        raise BadInput("data_root_missing", path, cause, "Give their folder as the data root.")
    return (_built_at(path.resolve()).resolve().parent / header.data_root).resolve()


def _built_at(path: Path) -> Path:
    """A snapshot holds the index unchanged, so its way to the data starts where it was built."""
    for folder in path.parents:
        if (record := folder / "snapshot.json").is_file():
            snapshot = _decode(record, _content(record), _Snapshot)
            for file in snapshot.files:
                if folder / file.path == path:
                    return folder / snapshot.home / file.output_path
    return path


def read_stats(path: Path) -> dict[str, dict[str, torch.Tensor]]:
    """Only what the file holds: a missing `min` or quantile is not made up."""
    stats = {}
    for feature, values in _convert(path, read_json(path), dict[str, dict[str, Any]]).items():
        known = [name for name in FeatureStats.__struct_fields__ if values.get(name) is not None]
        try:
            stats[feature] = {name: _tensor(name, values[name]) for name in ["mean", "std", *known]}
        except (KeyError, TypeError, ValueError) as failure:
            cause = f"{feature!r} needs finite numbers for `mean`, `std` and the rest ({failure})."
            raise BadInput("index_invalid", path, cause, REBUILD) from None
    return stats


def _tensor(name: str, values: Any) -> torch.Tensor:
    tensor = torch.tensor(values, dtype=torch.int64 if name == "count" else torch.float32)
    if not tensor.isfinite().all():
        raise ValueError(f"`{name}` holds NaN or infinity")
    return tensor


def _content(path: Path) -> bytes:
    check_file(path)
    with reading(path):
        return path.read_bytes()


def _decode(path: Path, content: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # Ten times slower, but it takes any encoding, and names the line of a fault.
        return _convert(path, read_json(path), kind)


def _convert(path: Path, value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as failure:
        cause = f"It is not a training set's index or statistics: {failure}."
        raise BadInput("index_invalid", path, cause, REBUILD) from None
