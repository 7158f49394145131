"""The record that a snapshot keeps of itself, as `snapshot.json` in its folder."""

from pathlib import Path

from msgspec import Struct

from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.store import manifests

RECORD_NAME = "snapshot.json"


class FrozenFile(Struct, frozen=True):
    path: str  # below the snapshot's folder
    output_path: str  # as its manifest has it
    materialization_id: str
    bytes: int
    hash: str


class Snapshot(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    created_at: str  # ISO 8601, UTC
    home: str = "../.."  # from the snapshot's folder; a relative `output_path` starts there
    files: list[FrozenFile]


def read(path: Path) -> Snapshot:
    try:
        return manifests.read(path, Snapshot)
    except (RoboAssetsError, OSError):
        raise BadInput(
            "snapshot_unreadable",
            path,
            "It is missing, unreadable or damaged, or a newer robo-assets wrote it.",
            "Restore it, upgrade, or make the folder writable and delete it yourself.",
        ) from None


def paths(home: Home) -> list[Path]:
    return sorted(home.snapshots.glob(f"[!.]*/{RECORD_NAME}"))
