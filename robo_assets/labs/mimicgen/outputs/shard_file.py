"""One shard's demo.hdf5."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.formats import hdf5
from robo_assets.labs.mimicgen.demos import num_samples
from robo_assets.labs.mimicgen.outputs.trimming import copy_steps
from robo_assets.labs.mimicgen.records import ORIGIN_STEPS, RunPart


def write_shard(path: Path, parts: Sequence[RunPart]) -> list[list[str]]:
    environments: list[Any] = []
    total = 0
    with hdf5.create_hdf5(path) as shard:
        data = shard.create_group("data")
        for part in parts:
            with hdf5.open_hdf5(part.path) as run:
                run_data = run["data"]
                if not environments:
                    data.attrs["env_args"] = run_data.attrs["env_args"]
                text = hdf5.text_attribute(run_data, "env_args")
                environments.append(hdf5.json_attribute(run_data, "env_args") or text)
                for name, attributes in part.demos.items():
                    copy = _copy_demo(run_data[name], data, attributes.get(ORIGIN_STEPS))
                    copy.attrs.update(attributes)
                    if (samples := num_samples(copy)) is None:
                        copy.attrs["num_samples"] = samples = len(copy["actions"])
                    total += samples
        data.attrs["total"] = total
    return [_differences("env_args", environments[0], environment) for environment in environments]


def _copy_demo(demo: hdf5.Node, data: hdf5.Node, steps: str | None) -> hdf5.Node:
    name = f"demo_{len(data)}"
    if steps is None:
        return hdf5.copy_group(demo, data, name)
    return copy_steps(demo, data, name, range(*map(int, steps.split(":"))))


def _differences(name: str, first: Any, second: Any) -> list[str]:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return [] if first == second else [name]
    return [
        difference
        for key in sorted(first.keys() | second.keys())
        for difference in _differences(f"{name}.{key}", first.get(key), second.get(key))
    ]


def middle_picture(path: Path) -> NDArray[np.uint8] | None:
    """From the first camera of the first demo, if the run kept any pictures."""
    with hdf5.open_hdf5(path) as shard:
        for stream in hdf5.picture_streams(path, shard, "data/demo_0/obs").values():
            return np.asarray(stream[len(stream) // 2])
    return None
