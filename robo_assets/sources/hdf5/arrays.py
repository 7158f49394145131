"""The arrays below a group of an HDF5 file, whatever its layout."""

import math
from collections import deque
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np

from robo_assets.core.errors import FindingError
from robo_assets.core.limits import MAX_DIM, MAX_VALUES
from robo_assets.formats import hdf5


def arrays_below(path: Path, top: hdf5.Node) -> dict[str, hdf5.Node | None]:
    return without_groups(nodes_below(path, top))


def without_groups(nodes: Mapping[str, hdf5.Node | None]) -> dict[str, hdf5.Node | None]:
    return {name: node for name, node in nodes.items() if not isinstance(node, h5py.Group)}


def nodes_below(path: Path, top: hdf5.Node) -> dict[str, hdf5.Node | None]:
    """Arrays and groups by their paths from `top`, sorted. None is one that cannot be opened."""
    arrays: dict[str, hdf5.Node | None] = {}
    pending, seen = deque([("", top)]), {top.id}
    while pending:
        folder, group = pending.popleft()
        for key in hdf5.members(group):
            if len(arrays) > hdf5.MAX_MEMBERS:
                raise hdf5.too_large(path, f"It has more than {hdf5.MAX_MEMBERS:,} members.")
            try:
                with hdf5.decoding(path):
                    if (inner := hdf5.group_at(path, group, key)) is None:
                        arrays[folder + key] = hdf5.dataset_at(path, group, key)
                    elif inner.id not in seen:
                        seen.add(inner.id)
                        arrays[folder + key] = inner
                        pending.append((f"{folder}{key}/", inner))
            except FindingError:  # as for a compression that h5py lacks
                arrays[folder + key] = None
    return {name: arrays[name] for name in sorted(arrays)}


def is_numeric(dataset: hdf5.Node) -> bool:
    return bool(dataset.ndim and dataset.size and np.dtype(dataset.dtype).kind in "fiub")


def holds_vectors(dataset: hdf5.Node | None) -> bool:
    """Whether a set could take it as a state or an action."""
    if dataset is None or not is_numeric(dataset):
        return False
    return bool(math.prod(dataset.shape[1:]) <= MAX_DIM and dataset.size <= MAX_VALUES)
