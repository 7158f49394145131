"""A shard's file, and what the strips that fill it report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from robo_assets.core.findings import Finding

if TYPE_CHECKING:
    from robo_assets.formats.pt.tensors import PtWriter

SHARD_FILE = "shard"
SHARD_KEY = "frames"


class StripQuality(msgspec.Struct, frozen=True):
    """Its findings have no path, as the strip's name may change while its shards are reused."""

    facts: dict[str, Any]
    findings: list[Finding]


class Shard(NamedTuple):
    key: str  # of its unit
    frames: int
    size: int

    @property
    def frame_bytes(self) -> int:
        return 3 * self.size**2

    def open(self, folder: Path) -> "PtWriter":
        from robo_assets.formats.pt.tensors import PtWriter, TensorSpec

        spec = TensorSpec((self.frames, 3, self.size, self.size), "uint8")
        return PtWriter(folder / SHARD_FILE, {SHARD_KEY: spec}, seal=False)
