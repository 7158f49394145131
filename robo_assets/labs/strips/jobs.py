"""The work on strips and shards that runs in workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.plan import JobResult
from robo_assets.formats.png.chunks import Header
from robo_assets.labs.strips.cutting import FRAME_SIDE, Piece
from robo_assets.labs.strips.shards import Shard

_BAND_BYTES = 80 << 20  # an eighth of a 4,008-frame strip; thinner bands cost more in small writes
_WORKER_BYTES = 200 << 20  # with the decoder's scratch and the frames' thumbnails


@dataclass(frozen=True)
class DecodeStrip:
    """Decodes a strip once, into its place in each shard that must be built."""

    path: Path
    header: Header
    targets: Sequence[tuple[Shard, Piece]]

    @property
    def band_rows(self) -> int:
        return max(2, min(FRAME_SIDE, _BAND_BYTES // (self.header.decoded_bytes // FRAME_SIDE)))

    @property
    def memory_bytes(self) -> int:
        whole = self.header.decoded_bytes
        if self.header.is_plain:
            return _WORKER_BYTES + whole // FRAME_SIDE * self.band_rows
        return _WORKER_BYTES + 3 * whole  # its pixels, and at worst two copies of the file

    def run(self, folders: Mapping[str, Path]) -> Any:
        from robo_assets.labs.strips.decoding import decode_into_shards

        targets = [
            (shard, piece, folders[shard.key])
            for shard, piece in self.targets
            if shard.key in folders
        ]
        return msgspec.to_builtins(
            decode_into_shards(self.path, self.header, self.band_rows, targets)
        )


@dataclass(frozen=True)
class SealShard:
    """Completes a shard that its strips have filled. Its data is each one's `StripQuality`."""

    shard: Shard

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        with self.shard.open(folder) as writer:
            writer.seal_written()
        return JobResult(list(shared_results))
