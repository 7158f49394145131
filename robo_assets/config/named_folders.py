"""The `raw`, `only` and `names` under which a source reads the folders that a command names.

A dataset has the name that it would have if its folder were given alone.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from robo_assets.storage import is_file

# The source's partitions, given its `raw` and the paths to read below that.
Partitions = Callable[[Path, Sequence[Path]], Sequence[str]]

# A version, and what Diffusion Policy calls every recording, tell no dataset from another.
_NO_NAME = re.compile(r"\.?|[0-9]+\.[0-9]+\.[0-9]+|replay_buffer\.zarr")


def folder_settings(
    paths: Sequence[Path], partitions: Partitions, earlier: Mapping[str, Any]
) -> dict[str, Any]:
    """`earlier` are the settings of the last export to the same folder, whose names stay."""
    kept = _earlier_starts(earlier)
    starts = {path: kept.get(path) or _own_start(path, partitions) for path in paths}
    while clashing := _clashing(starts, partitions):
        for path in [path for path in clashing if path not in kept] or clashing:
            starts[path] = starts[path].parent
    raw = Path(os.path.commonpath(list(starts.values())))
    names = {}
    for path, start in starts.items():
        if start == path != raw:  # also for the datasets that arrive in it later
            names[os.path.relpath(path, raw)] = "."
        elif start != raw:
            names |= dict(zip(partitions(raw, [path]), partitions(start, [path]), strict=True))
    only = [os.path.relpath(path, raw) for path in paths]
    return {"raw": str(raw), "only": only, **({"names": names} if names else {})}


def _earlier_starts(earlier: Mapping[str, Any]) -> dict[Path, Path]:
    """For each path of those settings, the folder below which its names started."""
    starts = {}
    for given in earlier.get("only", ()):
        path = Path(os.path.normpath(Path(earlier["raw"], given)))
        starts[path] = Path(earlier["raw"])
        for place, name in earlier.get("names", {}).items():
            start = Path(earlier["raw"], *Path(place).parts[: -len(Path(name).parts) or None])
            if path.is_relative_to(start) and _overlap(path, Path(earlier["raw"], place)):
                starts[path] = start
    return starts


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _own_start(path: Path, partitions: Partitions) -> Path:
    """The folder below which its names start. Each must name its dataset."""
    start = path
    while start != start.parent and (
        is_file(start) or any(map(_NO_NAME.fullmatch, partitions(start, [path])))
    ):
        start = start.parent
    return start


def _clashing(starts: Mapping[Path, Path], partitions: Partitions) -> list[Path]:
    """The paths that give one name to different datasets, or two names to one."""
    if len(set(starts.values())) == 1:
        return []
    common = Path(os.path.commonpath(list(starts.values())))
    places: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    names: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path, start in starts.items():
        for place, name in zip(partitions(common, [path]), partitions(start, [path]), strict=True):
            places[name][place].append(path)
            names[place][name].append(path)
    groups = (group for group in (*places.values(), *names.values()) if len(group) > 1)
    clashing = {path for group in groups for paths in group.values() for path in paths}
    return [path for path in starts if path in clashing and starts[path] != common]
