"""Reads index.json and stats.json, ours or those made for the original script."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch

from robo_assets.core.errors import BadInput
from robo_assets.core.home import SNAPSHOT_FILE
from robo_assets.core.manifest import FORMAT_VERSION as SET_FORMAT_VERSION
from robo_assets.core.names import some
from robo_assets.core.uris import as_path
from robo_assets.formats.json_files import read_json
from robo_assets.labs.so100.index_format import FORMAT_VERSION, Index, ScriptIndex
from robo_assets.labs.so100.index_reader import so100_contents
from robo_assets.sets import index as set_index
from robo_assets.sets.contents import SetContents, set_contents
from robo_assets.sets.index import INDEX_FILE, FeatureStats, SetIndex
from robo_assets.sets.indexed_files import IndexedFile
from robo_assets.storage import exists
from robo_assets.storage.files import check_file, reading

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


class _HashedFile(msgspec.Struct, gc=False):
    path: str
    hash: str


class _Snapshot(msgspec.Struct):
    home: str = "../.."
    files: list[_FrozenFile] = []
    recordings: list[_HashedFile] = []


class _RawFiles(msgspec.Struct):
    files: list[IndexedFile] | dict[str, tuple[int, str]] = []  # an SO-100 index's, or a set's


def read_contents(path: Path, data_root: str) -> SetContents:
    index = read_index(path)
    return set_contents(index) if isinstance(index, SetIndex) else so100_contents(index, data_root)


def read_index(path: Path) -> Index | SetIndex:
    content = _content(path)
    header = _decode(path, content, _Version)
    version = header.format_version
    is_general = bool(version) and header.kind == set_index.KIND
    if version > (newest := SET_FORMAT_VERSION if is_general else FORMAT_VERSION):
        cause = f"Its format is version {version}; this robo-assets reads up to {newest}."
        raise BadInput("index_too_new", path, cause, "Upgrade robo-assets in this environment.")
    if is_general and version < SET_FORMAT_VERSION:
        return _upgraded(path)
    if is_general:
        return _decode(path, content, SetIndex)
    if version:
        return _decode(path, content, Index)
    return _decode(path, content, ScriptIndex).as_index()


def _upgraded(path: Path) -> SetIndex:
    try:
        stored = set_index.upgraded_index(read_json(path))
    except (LookupError, TypeError, AttributeError, ValueError) as failure:
        raise _invalid(path, f"an episode is not as version 1 stored it ({failure!r})") from None
    return _convert(path, stored, SetIndex)


def read_data_root(path: Path) -> Path:
    """Where the raw data lay, seen from the index."""
    header = _decode(path, _content(path), _DataRootHeader)
    if not header.format_version or not isinstance(header.data_root, str):
        cause = "It does not say where its datasets are."
        raise BadInput("data_root_missing", path, cause, "Give their folder as the data root.")
    built_at = path = path.resolve()
    for folder in path.parents:
        if (folder / SNAPSHOT_FILE).is_file():
            snapshot = _read_snapshot(folder)
            if file := next((one for one in snapshot.files if folder / one.path == path), None):
                if snapshot.recordings:
                    return folder / _copied_root(path, snapshot)
                # It holds the index unchanged, so the way to the data starts where that was built.
                built_at = folder / snapshot.home / file.output_path
                break
    root = (built_at.resolve().parent / as_path(header.data_root)).resolve()
    if built_at != path and not any(exists(root / as_path(name)) for name in _raw_files(path)):
        cause = f"Its snapshot holds no raw files, and they are not in {root}."
        remedy = "Give their folder as the data root, or make the snapshot with --with-raw."
        raise BadInput("data_root_missing", path, cause, remedy)
    return root


def _read_snapshot(folder: Path) -> _Snapshot:
    return _decode(folder / SNAPSHOT_FILE, _content(folder / SNAPSHOT_FILE), _Snapshot)


def _raw_files(path: Path) -> dict[str, str]:
    """The hash of each file that the index lists."""
    files = _decode(path, _content(path), _RawFiles).files
    if isinstance(files, dict):
        raw = (name for name in files if not name.startswith(set_index.COMPUTED_PREFIX))
        return {name: files[name][1] for name in raw}
    return {file.path: file.hash for file in files}


def _copied_root(path: Path, snapshot: _Snapshot) -> str:
    """The folder, among a snapshot's own raw files, at which the index's paths start."""
    copies = {(copy.path, copy.hash) for copy in snapshot.recordings}
    listed = [(f"/{name.lstrip('/')}", content) for name, content in _raw_files(path).items()]
    for first, _ in listed[:1]:
        for root in sorted(name.removesuffix(first) for name, _ in copies if name.endswith(first)):
            if all((root + name, content) in copies for name, content in listed):
                return root
    cause = "Its snapshot's recordings are not those that it lists."
    raise BadInput("data_root_missing", path, cause, "Give their folder as the data root.")


def _is_a_snapshot(folder: Path) -> BadInput:
    indexes = (Path(file.path) for file in _read_snapshot(folder).files)
    if sets := sorted(str(path.parent) for path in indexes if path.name == INDEX_FILE):
        cause = f"It is a snapshot, with these sets in it: {some(sets, 20)}."
        return BadInput("not_a_set", folder, cause, f"Open one, such as {folder / sets[0]}.")
    remedy = "Give an export's folder to its trainer, or freeze `training_set` too."
    return BadInput("not_a_set", folder, "It is a snapshot, with no set in it.", remedy)


def read_stats(path: Path) -> dict[str, dict[str, torch.Tensor]]:
    """Only what the file holds: a missing `min` or quantile is not made up."""
    stats = {}
    for feature, values in _convert(path, read_json(path), dict[str, dict[str, Any]]).items():
        known = [name for name in FeatureStats.__struct_fields__ if values.get(name) is not None]
        try:
            stats[feature] = {
                name: stat_tensor(name, values[name]) for name in ["mean", "std", *known]
            }
        except (KeyError, TypeError, ValueError) as failure:
            cause = f"{feature!r} needs finite numbers for `mean`, `std` and the rest ({failure})."
            raise BadInput("index_invalid", path, cause, REBUILD) from None
    return stats


def stat_tensor(name: str, values: Any) -> torch.Tensor:
    tensor = torch.tensor(values, dtype=torch.int64 if name == "count" else torch.float32)
    if not tensor.isfinite().all():
        raise ValueError(f"`{name}` holds NaN or infinity")
    return tensor


def _content(path: Path) -> bytes:
    if not path.exists() and (path.parent / SNAPSHOT_FILE).is_file():
        raise _is_a_snapshot(path.parent)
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
        raise _invalid(path, str(failure)) from None


def _invalid(path: Path, fault: str) -> BadInput:
    cause = f"It is not a training set's index or statistics: {fault}."
    return BadInput("index_invalid", path, cause, REBUILD)
