"""Which frames of which strip go into which shard."""

from collections.abc import Sequence
from typing import NamedTuple

FRAME_SIDE = 224


class Piece(NamedTuple):
    """Consecutive frames that one strip gives to one shard."""

    strip: int
    strip_start: int
    shard_start: int
    frames: int


def cut(strip_lengths: Sequence[int], shard_size: int) -> list[list[Piece]]:
    """The pieces of each shard. All shards but the last have exactly `shard_size` frames."""
    shards: list[list[Piece]] = []
    filled = 0
    for strip, length in enumerate(strip_lengths):
        start = 0
        while start < length:
            if not filled:
                shards.append([])
            frames = min(length - start, shard_size - filled)
            shards[-1].append(Piece(strip, start, filled, frames))
            start, filled = start + frames, (filled + frames) % shard_size
    return shards


def length_of(shard: Sequence[Piece]) -> int:
    return shard[-1].shard_start + shard[-1].frames
