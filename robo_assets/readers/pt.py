"""Reads tensors in PyTorch's .pt files, without PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.readers.base import Picture, Reader, absent
from robo_assets.storage.files import reading


class PtTensor(ReaderOptions, frozen=True):
    reader = "pt"

    key: str


class PtShards(PtTensor, frozen=True):
    """Frames that have been cut from the stream's file into .pt files of (N, 3, H, W)."""

    pieces: Sequence[tuple[str, int, int]]  # in order: the file, the first row, the row count


class PtReader(Reader):
    reads_outputs = True

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        found = []
        for stream in streams:
            values = _tensor(stream.path, stream.options(PtTensor).key)
            rows = values.reshape(len(values), -1)[start:stop]
            found.append(rows.astype(stream.dtype, copy=False))
        return found

    def pixels(self, stream: Stream, position: int) -> Picture:
        shards = stream.options(PtShards)
        for path, first_row, count in shards.pieces:
            if position < count:
                frame = _tensor(path, shards.key)[first_row + position]
                return np.asarray(frame, np.uint8).transpose(1, 2, 0)
            position -= count
        raise IndexError(position)

    @classmethod
    def files(cls, stream: Stream, positions: Sequence[int]) -> list[str]:
        if stream.kind != "image":
            return [stream.path]
        return [path for path, _, _ in stream.options(PtShards).pieces]


def _tensor(path: str, key: str) -> NDArray[Any]:
    from robo_assets.formats.pt.tensors import read_pt

    with reading(path):
        content = read_pt(path)
    if not isinstance(content, dict) or key not in content:
        raise absent(path, key)
    values: NDArray[Any] = content[key]
    return values
