"""Finds the partitions whose builds hold a hash, without reading the builds of all others.

indexes/<asset>/<name>.v1    a cache: 64 bits of each hash, by build
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_digest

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
        for entry in (entry for history in self._histories for entry in history):
            if (known := stored.get(entry.materialization_id)) is None:
                known = b"".join(map(_key, set(hashes_of(manifests.read_manifest(entry.path)))))
            keys[entry.materialization_id] = known
        if keys != stored:
            caches.save_checked(home, path, keys)
        joined = [b"".join(keys[one.materialization_id] for one in two) for two in self._histories]
        every = np.frombuffer(b"".join(joined), _KEY)
        counts = [len(one) // _KEY.itemsize for one in joined]
        order = np.argsort(every, kind="stable")
        self._keys = every[order]
        self._owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[order]

    def histories(self, content: str, *, reverse: bool = False) -> Iterator[list[Path]]:
        """Those builds, oldest first, of each partition that may hold it, in the order of slots."""
        [key] = np.frombuffer(_key(content), _KEY)
        owners = self._owners[self._keys.searchsorted(key) : self._keys.searchsorted(key, "right")]
        for owner in owners[::-1] if reverse else owners:
            yield [entry.path for entry in self._histories[owner]]


def _key(content: str) -> bytes:
    return xxh3_64_digest(content.encode())
