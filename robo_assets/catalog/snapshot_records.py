"""What a snapshot keeps of itself: snapshot.json, and the manifests of the builds behind it.

.lineage/<asset>.<slot>.<sequence>-<materialization id>.json.gz
.lineage/<hash>.parquet, a shard of the episode table that they list
"""

import os
from collections.abc import Container, Iterator
from itertools import zip_longest
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.core.home import RECORDINGS_FOLDER, SNAPSHOT_FILE, Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.core.old_names import present_name
from robo_assets.core.shard import Shard
from robo_assets.records import manifests

_LINEAGE_FOLDER = ".lineage"


class FrozenFile(Struct, frozen=True):
    path: str  # below the snapshot's folder
    output_path: str  # as its manifest has it
    materialization_id: str
    bytes: int
    hash: str


class CopiedFile(Struct, frozen=True):
    path: str  # below the snapshot's folder
    bytes: int
    hash: str


class Snapshot(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    created_at: str  # ISO 8601, UTC
    home: str = "../.."  # from the snapshot's folder; a relative `output_path` starts there
    files: list[FrozenFile]
    # 1.0.0 wrote none of these.
    assets: list[str] | None = None  # those that were asked for; empty for all
    partition_keys: list[str] = []  # likewise
    lineage: list[CopiedFile] = []
    recordings: list[CopiedFile] = []

    @property
    def contents(self) -> list[FrozenFile | CopiedFile]:
        return [*self.files, *self.lineage, *self.recordings]


def read(path: Path) -> Snapshot:
    try:
        snapshot = manifests.read(path, Snapshot)
    except (RoboAssetsError, OSError):
        raise BadInput(
            "snapshot_unreadable",
            path,
            "It is missing, unreadable or damaged, or a newer robo-assets wrote it.",
            "Restore it, upgrade, or make the folder writable and delete it yourself.",
        ) from None
    return replace(snapshot, assets=snapshot.assets and list(map(present_name, snapshot.assets)))


def paths(home: Home) -> list[Path]:
    if home.is_snapshot:
        return [home.root / SNAPSHOT_FILE]
    return sorted(home.snapshots.glob(f"[!.]*/{SNAPSHOT_FILE}"))


def place_of_recording(recorded_path: str) -> str:
    return f"{RECORDINGS_FOLDER}/{recorded_path.lstrip('/')}"


def place_of_manifest(entry: manifests.Entry) -> str:
    """In one folder, as every command lists it."""
    return f"{_LINEAGE_FOLDER}/{'.'.join(entry.path.parts[-3:])}"


def place_of_shard(shard: Shard) -> str:
    return f"{_LINEAGE_FOLDER}/{shard.file_name}"


def lineage(folder: Path, *, besides: Container[str] = ()) -> Iterator[manifests.Entry]:
    """The manifests in a snapshot's folder, but for those with these materialization ids."""
    names = manifests.file_names(folder / _LINEAGE_FOLDER) if os.access(folder, os.X_OK) else []
    for name, following in zip_longest(names, names[1:], fillvalue=""):
        if (materialization_id := manifests.id_in(name)) not in besides:
            is_last = name.split(".")[:-3] != following.split(".")[:-3]
            yield manifests.Entry(f"{folder}/{_LINEAGE_FOLDER}/{name}", materialization_id, is_last)
