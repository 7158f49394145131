"""A made-up MimicGen campaign: finished at once, or played out a step at a time."""

import json
import os
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from robo_assets.samples.motion import joints

START = 1_780_000_000  # of a campaign, in seconds since the epoch
SOURCE_DEMOS = 12  # past ten, where the order as text differs from the order by number
SOURCE_OBJECTS = ("apple", "can", "mug", "lemon", "bowl")
TARGETS = ("teapot_6", "Jar023", "MeasuringCup009", "donut_5")


def write_sample(raw: Path) -> None:
    """A few more successes than the 256 that a selection keeps."""
    write_campaign(raw, workers=8, demos=33, frames=10, spread=6, picture_size=48)


def write_campaign(
    root: Path,
    *,
    workers: int = 4,
    demos: int = 3,
    frames: int = 12,
    spread: int = 0,
    picture_size: int = 0,
    targets: Sequence[str] = TARGETS,
    zone: tzinfo = UTC,
) -> None:
    """Finished workers that each made `demos` successes at a pace of their own."""
    write_source(root / "source.hdf5")
    random = np.random.default_rng(0)
    for number in range(workers):
        name = f"{('nat', 'r2')[number % 3 == 2]}_{targets[number % len(targets)]}_w{number}"
        pauses = random.integers(20, 60 + 15 * (number % len(targets)), demos)
        sources = random.integers(SOURCE_DEMOS, size=demos).tolist()
        worker = SampleWorker(root, name, zone, frames, spread, picture_size)
        worker.write_finished((START + pauses.cumsum()).tolist(), sources)


def write_source(path: Path, demos: int = SOURCE_DEMOS) -> None:
    """`demo_K` handles `SOURCE_OBJECTS[K % 5]`. `mask/valid` lists all, in robomimic's order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for number in range(demos):
            thing = {"name": "obj", "info": {"cat": SOURCE_OBJECTS[number % len(SOURCE_OBJECTS)]}}
            demo = file.create_group(f"data/demo_{number}")
            demo.attrs["ep_meta"] = json.dumps({"object_cfgs": [{"name": "counter"}, thing]})
        file["mask/valid"] = np.array(sorted(file["data"]), dtype="S")


@dataclass
class SampleWorker:
    """Leaves on disk what one generate_dataset.py process does."""

    root: Path
    name: str
    zone: tzinfo = UTC
    frames: int = 12
    spread: int = 0  # up to this many more, as the source demos differ in length
    picture_size: int = 0  # 0 for a run without cameras
    env_kwargs: dict[str, Any] = field(default_factory=lambda: {"control_freq": 20})

    @property
    def run(self) -> Path:
        return self.root / self.name / self.name

    @property
    def merged(self) -> Path:
        return self.run / "demo.hdf5"

    def start(self) -> None:
        for folder in ("tmp", "tmp_failed"):
            (self.run / folder).mkdir(parents=True, exist_ok=True)

    def attempt(self, time: float, source_index: int = 0, *, success: bool = True) -> None:
        """Writes one episode into tmp/ or tmp_failed/."""
        path = self.run / ("tmp" if success else "tmp_failed") / self.file_name(time)
        with h5py.File(path, "w") as file:
            data = file.create_group("data")
            self._write_demo(data.create_group("demo_0"), time, source_index)
            data.attrs["timestamp"] = time
            self._describe(data)
        os.utime(path, (time, time))

    def merge(self, time: float) -> None:
        """Joins tmp/ by true time, skips what cannot be opened, and deletes both tmp folders."""
        episodes = {}
        for path in filter(h5py.is_hdf5, (self.run / "tmp").glob("*.hdf5")):
            with h5py.File(path) as file:
                episodes[file["data"].attrs["timestamp"]] = path
        with h5py.File(self.merged, "w") as merged:
            data = merged.create_group("data")
            for number, (_, path) in enumerate(sorted(episodes.items())):
                with h5py.File(path) as file:
                    file.copy("data/demo_0", data, name=f"demo_{number}")
            self._describe(data)
        os.utime(self.merged, (time, time))
        for folder in ("tmp", "tmp_failed"):
            shutil.rmtree(self.run / folder)

    def write_finished(
        self, times: Sequence[float], sources: Sequence[int] = (), *, missed: int = 0
    ) -> None:
        """As after `merge`, five seconds past the last time, with a poller that `missed` some."""
        self.run.mkdir(parents=True, exist_ok=True)
        with h5py.File(self.merged, "w") as merged:
            data = merged.create_group("data")
            for number, time in enumerate(times):
                source_index = sources[number] if sources else 0
                self._write_demo(data.create_group(f"demo_{number}"), time, source_index)
            self._describe(data)
        os.utime(self.merged, (max(times, default=START) + 5,) * 2)
        with open(self.root / "episode_times.tsv", "a", encoding="utf-8") as file:
            file.writelines(map(self.line, times[: len(times) - missed]))

    def file_name(self, time: float) -> str:
        return f"{datetime.fromtimestamp(time, self.zone):date_%m_%d_%Y_time_%H_%M_%S}.hdf5"

    def line(self, time: float, folder: str = "tmp") -> str:
        """What a poller appends to episode_times.tsv."""
        return f"/runs/{self.name}/{self.name}/{folder}\t{self.file_name(time)}\t{int(time) + 1}\n"

    def _describe(self, data: Any) -> None:
        data.attrs["total"] = sum(demo.attrs["num_samples"] for demo in data.values())
        environment = {"env_name": "PickPlace", "type": 1, "env_kwargs": self.env_kwargs}
        data.attrs["env_args"] = json.dumps(environment) if len(data) else ""

    def _write_demo(self, demo: Any, time: float, source_index: int) -> None:
        """`states[:, 0]` holds the true time, so a test can tell which demo it has."""
        seed = zlib.crc32(f"{self.name} {time}".encode())
        frames = self.frames + source_index % (self.spread + 1)
        path = _path(frames + 1, source_index) + np.random.default_rng(seed).normal(0, 0.01, 7)
        path *= 1 + seed / 2**34
        demo["actions"] = np.diff(path, axis=0)
        demo["states"] = np.c_[np.full(frames, time, np.float64), path[:-1]]
        demo["src_demo_inds"] = [source_index] * 2
        if self.picture_size:
            pictures = _pictures(frames, self.picture_size, source_index)
            demo.create_dataset(
                "obs/agentview_image", data=pictures, chunks=pictures.shape, compression=1
            )
        demo.attrs.update(num_samples=frames, model_file="<mujoco/>")


@lru_cache(maxsize=SOURCE_DEMOS)
def _path(frames: int, source_index: int) -> NDArray[np.float64]:
    return joints(range(frames), seed=abs(source_index), count=7).astype(np.float64)


@lru_cache(maxsize=SOURCE_DEMOS)
def _pictures(frames: int, size: int, source_index: int) -> NDArray[np.uint8]:
    from robo_assets.samples.scene import draw

    return np.stack([draw(number, size, size, seed=abs(source_index)) for number in range(frames)])
