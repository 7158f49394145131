"""The record that a snapshot keeps of itself, as `snapshot.json` in its folder."""

from pathlib import Path

from msgspec import Struct

from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION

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
    files: list[FrozenFile]


def paths(home: Home) -> list[Path]:
    return sorted(home.snapshots.glob(f"[!.]*/{RECORD_NAME}"))
