"""One shard's demo.hdf5."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.formats import hdf5
from robo_assets.sources.mimicgen.demos import num_samples
from robo_assets.sources.mimicgen.records import RunPart


def write_shard(path: Path, parts: Sequence[RunPart]) -> list[list[str]]:
    environments: list[Any] = []
    total = 0
    with hdf5.create_hdf5(path) as shard:
        data = shard.create_group("data")
        for part in parts:
            with hdf5.open_hdf5(part.path) as run:
                theirs = run["data"]
                if not environments:
                    data.attrs["env_args"] = theirs.attrs["env_args"]
                text = hdf5.text_attribute(theirs, "env_args")
                environments.append(hdf5.json_attribute(theirs, "env_args") or text)
                for name, attributes in part.demos.items():
                    copy = hdf5.copy_group(theirs[name], data, f"demo_{len(data)}")
                    copy.attrs.update(attributes)
                    if (samples := num_samples(copy)) is None:
                        copy.attrs["num_samples"] = samples = len(copy["actions"])
                    total += samples
        data.attrs["total"] = total
    return [_differences("env_args", environments[0], other) for other in environments]


def _differences(name: str, ours: Any, theirs: Any) -> list[str]:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return [] if ours == theirs else [name]
    return [
        found
        for key in sorted(ours.keys() | theirs.keys())
        for found in _differences(f"{name}.{key}", ours.get(key), theirs.get(key))
    ]


def middle_picture(path: Path) -> NDArray[np.uint8] | None:
    """From the first camera of the first demo, if the run kept any pictures."""
    with hdf5.open_hdf5(path) as shard:
        for stream in hdf5.picture_streams(path, shard, "data/demo_0/obs").values():
            return np.asarray(stream[len(stream) // 2])
    return None
