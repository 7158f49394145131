"""The collections that the loader's benchmark reads. Each is made once, in its work folder."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from benchmarks.measure import Command, measure, robo_assets
from robo_assets.labs.so100.index_format import CAMERAS, Index, Summary
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw
from robo_assets.samples.video import write_video
from robo_assets.sets.indexed_files import IndexedFile

EPISODES = 40  # 80 videos: more than we keep open, and fewer than lerobot does
REAL = "real/raw/lerobot/phospho/bounding-box-test1"
CACHE_SIZE = (168, 224)
CACHED_SETS = {"uncached": "no cache", "lossless": "lossless cache", "jpeg": "jpeg cache"}
ENCODINGS = {
    "av1": {"codec": "av1", "gop": 2, "options": {"preset": "12"}},  # as LeRobot records
    "h264": {"codec": "h264", "gop": 250, "b_frames": 3, "options": {"crf": "20"}},
}


@dataclass(frozen=True)
class Collection:
    """One v2 dataset with the script's camera names, indexed; perhaps the same videos as v3.0."""

    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "raw" / "lerobot"

    @property
    def dataset(self) -> Path:
        return self.root / "lab" / "set"

    @property
    def index(self) -> Path:
        return self.index_of("all")

    def index_of(self, name: str) -> Path:
        return self.folder / "out" / "so100_index" / name / "index.json"

    @property
    def as_v3(self) -> Path:
        return self.folder / "v3"

    def video(self, episode: int) -> Path:
        return self.dataset / "videos" / "chunk-000" / CAMERAS[0] / f"episode_{episode:06d}.mp4"


class _BlankVideoDataset(SampleDataset):
    """Its videos are replaced by links, so they are not worth drawing."""

    def pictures(self, episode: int, camera: str) -> Iterator[NDArray[np.uint8]]:
        yield np.zeros((16, 16, 3), np.uint8)


def synthetic(work: Path, codec: str, frames: int) -> Collection:
    """Textured, noisy 640 x 480 footage. Every episode's videos are links to one pair."""
    return _indexed(
        work / f"{codec}-{frames}", partial(_write_synthetic, codec=codec, frames=frames)
    )


def real(work: Path, shared: Path) -> Collection:
    """The real SO-100 set at its own size, with the camera names that the script needs."""

    def copy(collection: Collection) -> None:
        dataset = collection.dataset
        shutil.copytree(shared / REAL, dataset, copy_function=shutil.copyfile)
        for folder in [dataset, *dataset.rglob("*/")]:
            folder.chmod(0o755)
        info, videos = dataset / "meta" / "info.json", dataset / "videos" / "chunk-000"
        for old, new in zip(("secondary_0", "main"), CAMERAS, strict=True):
            (videos / f"observation.images.{old}").rename(videos / new)
            info.write_text(info.read_text().replace(f"observation.images.{old}", new))
        (collection.folder / "robo_assets.toml").write_text("[so100]\nheight = 240\nwidth = 320\n")

    return _indexed(work / "real", copy)


def huge_index(work: Path, model: Collection, episodes: int) -> Path:
    """As `model`'s index, with episodes of 520 frames and three files each. It is only opened."""
    index, random = (
        msgspec.json.decode(model.index.read_bytes(), type=Index),
        np.random.default_rng(0),
    )
    first, (dataset,) = index.episodes[0], index.datasets.values()
    names = [f"user_{number // 64:04d}/pick_and_place" for number in range(episodes)]
    listed, files = [], []
    for number, name in enumerate(names):
        stem = f"episode_{number % 64:06d}"
        videos = [f"{name}/videos/chunk-000/{key}/{stem}.mp4" for key in CAMERAS]
        footage = tuple(replace(f, file=len(files) + 1 + n) for n, f in enumerate(first.footage))
        listed.append(
            replace(
                first,
                dataset=name,
                episode_index=number % 64,
                num_frames=520,
                data_file=len(files),
                footage=footage,
            )
        )
        for path in (f"{name}/data/chunk-000/{stem}.parquet", *videos):
            clock = (0.0, 1 / 30) if path in videos else None
            files.append(
                IndexedFile(path, int(random.integers(9**7)), random.bytes(16).hex(), clock)
            )
    huge = replace(
        index,
        summary=Summary(episodes, episodes * 520),
        datasets=dict.fromkeys(names, dataset),
        episodes=listed,
        files=files,
    )
    (work / "huge.json").write_bytes(msgspec.json.encode(huge))
    return work / "huge.json"


def _indexed(folder: Path, fill: Callable[[Collection], None]) -> Collection:
    collection = Collection(folder)
    if not collection.index_of("jpeg").exists():
        shutil.rmtree(folder, ignore_errors=True)
        fill(collection)
        with open(folder / "robo_assets.toml", "a") as config:
            for name in CACHED_SETS:
                config.write("[so100.sets.{}]\nheight = {}\nwidth = {}\n".format(name, *CACHE_SIZE))
                config.write(f'cache = "{name}"\n' * (name != "uncached"))
        measure(
            Command(robo_assets("build", "so100_index"), None, {"ROBO_ASSETS_HOME": str(folder)})
        )
    return collection


def _write_synthetic(collection: Collection, codec: str, frames: int) -> None:
    layout = partial(_BlankVideoDataset, lengths=[frames] * EPISODES, height=480, width=640)
    layouts = {
        collection.dataset: layout(),
        collection.as_v3: layout(version="v3.0", episodes_per_file=1),
    }
    for folder, dataset in layouts.items():
        dataset.write(folder)
    for view, camera in enumerate(layout().cameras):
        source = collection.folder / f"{camera}.mp4"
        pictures = (draw(number, 480, 640, view=view, noise=0.01) for number in range(frames))
        write_video(source, pictures, **ENCODINGS[codec])
        for folder, dataset in layouts.items():
            for episode in range(EPISODES):
                (link := folder / dataset.video_file(episode, camera)).unlink()
                link.hardlink_to(source)
    # lerobot finds a task's text only in a pandas index, and wants a file of statistics.
    tasks = collection.as_v3 / "meta" / "tasks.parquet"
    pd.read_parquet(tasks).set_index("task").to_parquet(tasks)
    (collection.as_v3 / "meta" / "stats.json").write_text(json.dumps({}))
