"""One timed reader of the loader's benchmark, as a process. It also runs in lerobot's environment.

Takes a JSON object of `main`'s arguments, and prints one.
"""

import json
import os
import random
import sys
import time
import zlib
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

CAMERAS = ("observation.images.image", "observation.images.image2")
BATCH_SIZE = 32
CHUNK_SIZE = 50


def fingerprint(picture: torch.Tensor) -> int:
    """Tells one (3, H, W) frame from its neighbours, at next to no cost."""
    pixels = picture.numpy()[:, ::12, ::12]
    return zlib.crc32(
        (pixels if pixels.dtype == "u1" else (pixels * 255).round().astype("u1")).tobytes()
    )


class CachedTorchcodec:
    """Only the two pictures, with every decoder kept open: the least that torchcodec can cost."""

    def __init__(self, root: Path, index: Path) -> None:
        self._root = root
        self._open = cache(import_module("torchcodec.decoders").VideoDecoder)
        self._samples = [
            (episode["dataset"], episode["episode_index"], frame)
            for episode in json.loads(index.read_text())["episodes"]
            for frame in range(episode["num_frames"] - CHUNK_SIZE)
        ]

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, number: int) -> dict[str, Any]:
        dataset, episode, frame = self._samples[number]
        videos, name = self._root / dataset / "videos/chunk-000", f"episode_{episode:06d}.mp4"
        pictures = {key: self._open(videos / key / name)[frame] for key in CAMERAS}
        return pictures | {"episode_index": episode, "frame_index": frame}


def opener(reader: str, root: Path, index: Path, baselines: str, options: dict[str, Any]) -> Any:
    """Imports all that the reader needs, and returns what constructs it."""
    chunk = {"action": [step / 30 for step in range(CHUNK_SIZE)]}
    if reader == "ours":
        from robo_assets import SO100Dataset

        return lambda: SO100Dataset(root, index, **options)
    if reader == "lerobot":
        import_module("torchcodec.decoders" if options["video_backend"] == "torchcodec" else "av")
        dataset = import_module("lerobot.datasets").LeRobotDataset
        return lambda: dataset("local/benchmark", root, delta_timestamps=chunk, **options)
    if reader == "lance":
        import_module("torchcodec.decoders")
        lance = import_module("lerobot_lancedb").LanceDBDataset
        return lambda: lance(root=root, delta_timestamps=chunk, **options)
    if reader == "torchcodec":
        return lambda: CachedTorchcodec(root, index)
    import_module("torchcodec.decoders" if options else "av")
    sys.path.append(baselines)
    script = import_module("so100_dataset")
    return lambda: script.SO100Dataset(root, index, **options)


def read(dataset: Any, order: list[int], workers: int) -> Iterator[tuple[Any, Any, torch.Tensor]]:
    keys = ("episode_index", "frame_index", CAMERAS[0])
    if workers or type(dataset).__name__ == "LanceDBDataset":  # it is built for batches
        for batch in DataLoader(dataset, BATCH_SIZE, sampler=order, num_workers=workers):
            yield from zip(*(batch[key] for key in keys), strict=True)
    else:
        for number in order:
            sample = dataset[number]
            yield tuple(sample[key] for key in keys)


def main(
    reader: str,
    root: str,
    index: str,
    baselines: str,
    options: dict[str, Any],
    samples: int,
    workers: int,
    run_length: int,
) -> dict[str, Any]:
    construct = opener(reader, Path(root), Path(index), baselines, options)
    started = time.perf_counter()
    dataset = construct()
    open_s = time.perf_counter() - started
    if run_length > 1:
        from robo_assets import RunSampler

        order = list(RunSampler(dataset, run_length=run_length))[:samples]
    else:
        order = random.Random(0).sample(range(len(dataset)), samples)
    started, cpu_before = time.perf_counter(), sum(os.times()[:4])
    seen = [
        (int(episode), int(frame), fingerprint(picture))
        for episode, frame, picture in read(dataset, order, workers)
    ]
    wall_s, cpu_s = time.perf_counter() - started, sum(os.times()[:4]) - cpu_before
    return {"open_s": open_s, "wall_s": wall_s, "cpu_s": cpu_s, "seen": seen}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
