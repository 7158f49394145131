"""Finds the partitions whose builds hold a hash or an id, without reading the builds of all others.

indexes/<asset>/<name>.v1    a cache: 64 bits of each hash, by build
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_digest

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.records import caches, manifests

_KEY = np.dtype("<u8")


class HashIndex:
    """Of the last two builds of each of an asset's partitions, as they are when it is made."""

    def __init__(
        self, home: Home, asset: str, name: str, hashes_of: Callable[[Manifest], Iterable[str]]
    ) -> None:
        """Give another `name` whenever `hashes_of` changes."""
        by_slot = groupby(manifests.entries(home, asset), lambda entry: entry.path.parts[-2])
        self._histories = [list(entries)[-2:] for _, entries in by_slot]
        path = home.records / "indexes" / asset / f"{name}.v1"
        stored = caches.load_checked(path, dict[str, bytes]) or {}
        keys: dict[str, bytes] = {}
        self._unread: set[int] = set()  # these may hold anything, and fail where they are read
        for number, history in enumerate(self._histories):
            for entry in history:
                try:
                    if (known := stored.get(entry.materialization_id)) is None:
                        hashes = set(hashes_of(manifests.read_manifest(entry.path)))
                        known = b"".join(map(_key, hashes))
                    keys[entry.materialization_id] = known
                except (RoboAssetsError, OSError):
                    self._unread.add(number)
        if keys != stored:
            caches.save_checked(home, path, keys)
        self._indexed = set(keys)
        joined = [
            b"".join(keys.get(entry.materialization_id, b"") for entry in history)
            for history in self._histories
        ]
        every = np.frombuffer(b"".join(joined), _KEY)
        counts = [len(one) // _KEY.itemsize for one in joined]
        order = np.argsort(every)
        self._keys = every[order]
        self._owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[order]

    def histories(self, content: str, *, reverse: bool = False) -> Iterator[list[Path]]:
        """Those builds, oldest first, of each partition that may hold it, in the order of slots."""
        for number in sorted(self._holders([content]), reverse=reverse):
            yield [entry.path for entry in self._histories[number]]

    def without(self, hashes: Iterable[str]) -> set[str]:
        """The materialization ids of builds that surely hold none of these."""
        holding = (entry for number in self._holders(hashes) for entry in self._histories[number])
        return self._indexed - {entry.materialization_id for entry in holding}

    def _holders(self, hashes: Iterable[str]) -> set[int]:
        keys = np.frombuffer(b"".join(map(_key, hashes)), _KEY)
        starts, ends = self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right")
        spans = zip(starts, ends, strict=True)
        return self._unread.union(*(self._owners[start:end].tolist() for start, end in spans))


def _key(content: str) -> bytes:
    return xxh3_64_digest(content.encode(errors="surrogatepass"))
