"""The raw files that a set's index lists, packed, and found by their numbers or their paths."""

import os
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from robo_assets.sets.packed import Packed


class IndexedFile(Struct, frozen=True, array_like=True, gc=False):
    path: str  # relative to the data root
    bytes: int
    hash: str  # as `core.digest.hash_file` gives it
    # Of a video with a steady rate: the time of position 0 and the period, in seconds. Every
    # frame is within an eighth of a period of that line, so a reader can seek without a scan.
    clock: tuple[float, float] | None = None


class IndexedFiles:
    def __init__(self, files: Sequence[IndexedFile]) -> None:
        self.listed = Packed(files, IndexedFile)
        keys = np.array([_key(file.path) for file in files], np.int64)
        self._by_key = np.argsort(keys).astype(np.int32)
        self._keys = keys[self._by_key]

    def find(self, path: str) -> tuple[int, IndexedFile | None]:
        """The file, and its number in `listed`."""
        key = _key(path)
        for place in range(self._keys.searchsorted(key), len(self._keys)):
            if self._keys[place] != key:
                break
            number = self._by_key[place]
            file = self.listed[number]
            if file.path == path:
                return number, file
        return -1, None

    def by_path(self) -> dict[str, tuple[int, str]]:
        """Each file's bytes and hash."""
        return {file.path: (file.bytes, file.hash) for file in self.listed}


def _key(path: str) -> int:
    return xxh3_64_intdigest(os.fsencode(path)) >> 1
