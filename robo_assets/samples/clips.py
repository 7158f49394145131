"""Sample episodes of PNG frames, each of which shows its number."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from robo_assets.samples.scene import draw


def write_sample(raw: Path) -> None:
    for offset, task in enumerate(("grip_cup", "turn_key")):
        for i, frames in enumerate((24, 30, 27)):
            write_episode(raw / task / f"episode_{i:03d}", frames, seed=10 + 3 * offset + i)


def write_episode(
    folder: Path,
    frames: int | Iterable[int],
    *,
    height: int = 120,
    width: int = 160,
    seed: int = 0,
    noise: float = 0.0,
    name: str = "{:05d}.png",
) -> None:
    """`frames` is a count, or the numbers of the frames to write."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(frames) if isinstance(frames, int) else frames:
        bgr = cv2.cvtColor(draw(number, height, width, seed=seed, noise=noise), cv2.COLOR_RGB2BGR)
        (folder / name.format(number)).write_bytes(cv2.imencode(".png", bgr)[1].tobytes())
