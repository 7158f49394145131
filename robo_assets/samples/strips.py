"""Sample strips: each frame shows its position within its task, as does its row of labels."""

from collections.abc import Sequence
from pathlib import Path

import imagecodecs
import numpy as np

from robo_assets.formats.pt.tensors import write_pt
from robo_assets.samples.scene import draw, joints

_SIDE = 224
_EPISODE_FRAMES = 25


def write_sample(raw: Path) -> None:
    write_task(raw, "pick-cube", (50, 50, 25), seed=20)
    write_task(raw, "push-block", (50, 25), seed=21)
    write_task(raw / "val", "pick-cube", (25,), seed=22)


def write_task(
    folder: Path, task: str, lengths: Sequence[int], *, seed: int = 0, noise: float = 0.0
) -> None:
    """One strip for each length, and their labels."""
    for number, length in enumerate(lengths):
        first = sum(lengths[:number])
        write_strip(folder / f"{task}-{number}.png", length, first=first, seed=seed, noise=noise)
    write_labels(folder / f"{task}.pt", sum(lengths), seed=seed)


def write_strip(
    path: Path, frames: int, *, first: int = 0, seed: int = 0, noise: float = 0.0
) -> None:
    strip = np.empty((_SIDE, frames, _SIDE, 3), np.uint8)
    for i in range(frames):
        strip[:, i] = draw(first + i, _SIDE, _SIDE, seed=seed, noise=noise)
    path.parent.mkdir(parents=True, exist_ok=True)
    # libspng, because it has no limit on the width; it picks each row's filter as Pillow does.
    path.write_bytes(imagecodecs.spng_encode(strip.reshape(_SIDE, -1, 3), level=1))


def write_labels(path: Path, rows: int, *, seed: int = 0) -> None:
    numbers = np.arange(rows)
    reward = (numbers % _EPISODE_FRAMES / _EPISODE_FRAMES).astype(np.float32)
    action = joints(numbers, seed=seed)
    write_pt(path, {"episode": numbers // _EPISODE_FRAMES, "action": action, "reward": reward})
