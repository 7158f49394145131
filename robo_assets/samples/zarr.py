"""A small replay buffer in the form of Diffusion Policy's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr
from numpy.typing import NDArray

from robo_assets.samples.scene import draw, joints


def arm_episode(
    steps: int = 12, seed: int = 0, size: tuple[int, int] = (48, 64)
) -> dict[str, NDArray[Any]]:
    measured = joints(range(steps + 1), seed=seed).astype(np.float32)
    pictures = np.stack([draw(step, *size, seed=seed) for step in range(steps)])
    return {"action": measured[1:], "state": measured[:-1], "img": pictures}


def write_replay_buffer(
    path: Path,
    episodes: Sequence[Mapping[str, NDArray[Any]]],
    *,
    version: Literal[2, 3] = 2,
    rows_per_chunk: int = 8,
    options: Mapping[str, Mapping[str, Any]] | None = None,
) -> Path:
    """`options` has further arguments of zarr's `create_array`, by array."""
    store = zarr.open_group(path, mode="w", zarr_format=version)
    for name in episodes[0]:
        values = np.concatenate([episode[name] for episode in episodes])
        own: dict[str, Any] = {
            "chunks": (rows_per_chunk, *values.shape[1:]),
            "config": {"write_empty_chunks": True},
            **(options or {}).get(name, {}),
        }
        store.create_array(f"data/{name}", data=values, **own)
    lengths = [len(next(iter(episode.values()))) for episode in episodes]
    store.create_array("meta/episode_ends", data=np.cumsum(lengths))
    return path
