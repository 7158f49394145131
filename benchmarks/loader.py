"""SO100Dataset beside the original script, torchcodec and lerobot's LeRobotDataset."""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import av
import numpy as np

from benchmarks import loader_data
from benchmarks.loader_data import CACHE_SIZE, CACHED_SETS, Collection
from benchmarks.loader_reader import BATCH_SIZE, fingerprint
from benchmarks.measure import (
    LEROBOT_PYTHON,
    PEERS,
    REPOSITORY,
    BenchmarkError,
    Command,
    interleaved,
    measure,
    robo_assets,
    table,
)
from benchmarks.workspace import clear, visible_files
from robo_assets import RunSampler, SO100Dataset
from robo_assets.core.home import Home
from robo_assets.exports.frame_cache.codecs import decode_picture, encode_picture
from robo_assets.formats import parquet
from robo_assets.loaders.pictures import PictureMaker
from robo_assets.records import manifests


@dataclass(frozen=True)
class Reader:
    name: str
    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    run_length: int = 1
    set_name: str = "all"


SCRIPT = Reader("script", "script")
SCRIPT_TORCHCODEC = Reader("script, torchcodec", "script", {"video_backend": "torchcodec"})
TORCHCODEC = Reader("torchcodec alone, uint8", "torchcodec")
LEROBOT = Reader(
    "LeRobotDataset, torchcodec, uint8",
    "lerobot",
    {"video_backend": "torchcodec", "return_uint8": True},
)
SHRUNK = Reader("the same, on an AV1 copy at 224 x 168", "lerobot", LEROBOT.options)
LANCE = Reader("lerobot-lancedb, in batches, uint8", "lance", {"return_uint8": True})
OURS = Reader("**ours**, defaults", "ours")
OURS_UINT8 = Reader("**ours**, uint8", "ours", {"uint8": True})
OURS_RUNS = Reader("**ours**, uint8, runs of 8", "ours", {"uint8": True}, 8)
OURS_SMALL = Reader(
    "**ours**, uint8, runs of 8, 224 px", "ours", {"uint8": True, "size": (224, 224)}, 8
)
OURS_CACHED = [
    Reader(f"**ours**, uint8, 224 x 168, {cache}", "ours", {"uint8": True}, set_name=name)
    for name, cache in CACHED_SETS.items()
]
_PYTHONS = {"lerobot": LEROBOT_PYTHON, "lance": PEERS / "python"}


@dataclass(frozen=True)
class Bench:
    baselines: Path
    rounds: int

    def why_not(self, reader: Reader) -> str | None:
        if reader.kind == "script" and not self.baselines.is_dir():
            return "The script was skipped: ../shared/baselines is absent."
        if reader.kind in _PYTHONS and not _PYTHONS[reader.kind].exists():
            return f"{reader.kind} was skipped: `make bench-peers` sets up its environment."
        if reader in (TORCHCODEC, SCRIPT_TORCHCODEC) and not find_spec("torchcodec"):
            return "torchcodec was skipped: it is not installed."
        return None

    def command(
        self, reader: Reader, root: Path, index: Path, samples: int, workers: int
    ) -> Command:
        arguments = {
            "reader": reader.kind,
            "root": str(root),
            "index": str(index),
            "baselines": str(self.baselines),
            "options": reader.options,
            "samples": samples,
            "workers": workers,
            "run_length": reader.run_length,
        }
        python = _PYTHONS.get(reader.kind, sys.executable)
        return Command(
            [python, "-m", "benchmarks.loader_reader", json.dumps(arguments)],
            environment={"HF_HUB_OFFLINE": "1", "HF_HOME": str(index.parents[3] / "hugging-face")}
            if reader.kind in _PYTHONS
            else {},
        )

    def reading(
        self, title: str, data: Collection, readers: list[Reader], samples: int, workers: int = 0
    ) -> str:
        readers = [reader for reader in readers if not self.why_not(reader)]
        commands = {
            reader.name: self.command(
                reader, data.as_v3 if reader is LEROBOT else data.root, data.index, samples, workers
            )
            for reader in readers
        }
        measured = interleaved(commands, self.rounds)
        rows, script_rate = [], None
        for reader in readers:
            whole = measured[reader.name]
            loop = json.loads(whole.stdout.splitlines()[-1])
            rate = samples / loop["wall_s"]
            script_rate = rate if reader is SCRIPT else script_rate
            size = reader.options.get("size")
            wrong = np.mean([mark != _true_marks(data, e, size)[f] for e, f, mark in loop["seen"]])
            if wrong and reader.kind == "ours":
                raise BenchmarkError(f"{title}: {reader.name} gave {wrong:.1%} wrong frames.")
            rows.append(
                [
                    reader.name,
                    f"{rate:.0f}",
                    f"{rate / script_rate:.1f}x" if script_rate else "",
                    f"{samples / loop['cpu_s']:.0f}",
                    f"{wrong:.0%}",
                    f"{whole.wall_s:.1f}",
                    f"{whole.cpu_s:.1f}",
                    f"{whole.peak_mb:,.0f}",
                ]
            )
        header = ["reader", "samples/s", "against the script", "samples/CPU s", "wrong frames"]
        header += ["process wall s", "process CPU s", "peak MB"]
        return f"### {title}, {samples:,} samples\n\n{table(header, rows)}"

    def caching(self, title: str, data: Collection, samples: int) -> str:
        """What each cache costs to build, and how fast it reads, alone and through a DataLoader."""
        rows, base = [], {}
        for reader in (LEROBOT, SHRUNK, LANCE, *OURS_CACHED):
            if self.why_not(reader):
                continue
            is_cached = reader.set_name in ("lossless", "jpeg")
            root, costs = _prepared(data, reader)
            row, index = [reader.name, *costs], data.index_of(reader.set_name)
            # Lance's workers start afresh, and their imports would count against it.
            for workers in (0,) if reader is LANCE else (0, 2):
                count = samples * (10 if is_cached else 1)
                whole = measure(self.command(reader, root, index, count, workers))
                loop = json.loads(whole.stdout.splitlines()[-1])
                if reader.kind == "ours":
                    _check_marks(data, reader, loop["seen"])
                rate = count / loop["cpu_s"]
                row += [f"{rate:,.0f} ({rate / base.setdefault(workers, rate):.1f}x)"]
            rows.append([*row, "", ""] if reader is LANCE else [*row, f"{whole.peak_mb:,.0f}"])
        header = ["reader", "build CPU s", "disk MB", "PSNR dB"]
        header += ["samples/CPU s", "through a DataLoader", "its peak MB"]
        return f"### Frame cache: {title}, fully shuffled\n\n{table(header, rows)}"

    def opening(self, work: Path, model: Collection, episodes: int) -> str:
        index = loader_data.huge_index(work, model, episodes)
        readers = [reader for reader in (SCRIPT, OURS) if not self.why_not(reader)]
        commands = {reader.name: self.command(reader, work, index, 0, 0) for reader in readers}
        rows = [
            [
                name,
                f"{json.loads(whole.stdout)['open_s']:.2f}",
                f"{whole.wall_s:.1f}",
                f"{whole.cpu_s:.1f}",
                f"{whole.peak_mb:,.0f}",
            ]
            for name, whole in interleaved(commands, 1).items()
        ]
        header = ["reader", "constructor s", "process wall s", "process CPU s", "peak MB"]
        title = f"Opening {episodes:,} episodes, {episodes * 520:,} frames"
        return f"### {title}\n\n{table(header, rows)}"


def _prepared(data: Collection, reader: Reader) -> tuple[Path, list[str]]:
    """The folder that it reads, and what making its own copy of the pictures costs."""
    name, own = reader.set_name, data.folder / "copy"
    clear(own)
    export = robo_assets("export", data.dataset, "--to", "lerobot_v3", "--out-dir")
    if reader is LEROBOT:
        if not data.as_v3.exists():
            measure(Command([*export, data.as_v3]))  # it copies the videos
        return data.as_v3, [""] * 3
    if reader is SHRUNK:
        (config := data.folder / "shrunk.toml").write_text('[sets.export]\ncodec = "av1"\n')
        words = [*export, own, "--size", "{}x{}".format(*CACHE_SIZE), "--config", config]
    elif reader is LANCE:
        words = [PEERS / "lerobot-lance-convert", "--root", data.as_v3, "--out", own]
    elif name == "uncached":
        return data.root, [""] * 3
    else:
        clear(own := data.index_of(name).with_name("frame_cache"))
        words = robo_assets(
            "build", "so100_frame_cache", "--partition", name, "--home", data.folder
        )
    whole = measure(Command(words, None, {"HF_HUB_OFFLINE": "1"}))
    files = (own / path for path in visible_files(own))
    size = sum({file.stat().st_ino: file.stat().st_size for file in files}.values())
    costs = [f"{whole.cpu_s:.1f}", f"{size / 1e6:,.0f}"]
    if reader.kind != "ours":
        return own, [*costs, ""]
    summary = manifests.current(Home.at(data.folder), "so100_frame_cache", name).summary
    return data.root, [*costs, str(summary.get("psnr_db", "exact"))]


def _check_marks(data: Collection, reader: Reader, seen: list[list[int]]) -> None:
    codec = "jpeg" if reader.set_name == "jpeg" else "lossless"
    if any(mark != _true_marks(data, e, CACHE_SIZE, codec)[f] for e, f, mark in seen):
        raise BenchmarkError(f"{reader.name} gave wrong frames.")


def _true_marks(
    data: Collection, episode: int, size: tuple[int, int] | None, codec: str = "lossless"
) -> list[int]:
    linked = data.video(episode).stat().st_nlink > 1
    return _marks(data.video(0 if linked else episode), size, codec)


@cache
def _marks(video: Path, size: tuple[int, int] | None, codec: str) -> list[int]:
    """Of every frame, decoded from the first to the last, and as `codec` leaves it."""
    maker = PictureMaker(size, uint8=True)

    def mark(frame: av.VideoFrame) -> int:
        picture = maker.tensor([frame])
        if codec == "jpeg":
            record = encode_picture(picture[0].permute(1, 2, 0).contiguous().numpy(), codec)
            picture = maker.tensor_of_fitted([decode_picture(record, codec)])
        return fingerprint(picture[0])

    with av.open(video) as container:
        return list(map(mark, container.decode(video=0)))


def diversity(data: Collection, batch_size: int = 64, epochs: int = 100) -> str:
    """A batch's effective size is that of a fully shuffled one whose mean action varies as much."""
    dataset = SO100Dataset.open(data.index.parent)
    starts, stops = dataset.meta.episodes.values()
    chunks = []
    for start, stop in zip(starts, stops, strict=True):
        path, row = dataset.source(start).row
        rows = parquet.read_rows(path, ["action"], row, row + stop - start)
        chunks.append(parquet.matrix(rows, "action", path))
    actions = np.concatenate(chunks)
    actions = (actions - actions.mean(axis=0)) / actions.std(axis=0)
    episodes = np.repeat(np.arange(len(starts)), stops - starts)
    lines = []
    for run_length in (1, 2, 4, 8, 16):
        sampler = RunSampler(dataset, run_length=run_length)
        whole = len(dataset) - len(dataset) % batch_size
        batches = np.reshape([list(sampler)[:whole] for _ in range(epochs)], (-1, batch_size))
        distinct = np.mean([len(set(episodes[batch])) for batch in batches])
        effective = 1 / actions[batches].mean(axis=1).var(axis=0).mean()
        lines.append([run_length, batch_size // run_length, f"{distinct:.1f}", f"{effective:.1f}"])
    header = ["run length", "runs", f"episodes (of {len(starts)})", "effective batch size"]
    return f"### Diversity of a batch of {batch_size}, on the real set\n\n{table(header, lines)}"


def run(work: Path, shared: Path, quick: bool) -> str:
    work = work.resolve()
    bench, scale = Bench(shared.resolve() / "baselines", rounds=1), 1 if quick else 3
    av1, h264 = (
        loader_data.synthetic(work, codec, 60 if quick else 250) for codec in ("av1", "h264")
    )
    alone = [SCRIPT, SCRIPT_TORCHCODEC, TORCHCODEC, LEROBOT, OURS, OURS_RUNS]
    loaded = [SCRIPT, LEROBOT, OURS, OURS_UINT8, OURS_RUNS, OURS_SMALL]
    long_gop = [SCRIPT, TORCHCODEC, OURS, OURS_RUNS]
    sections = [
        "## Training loader",
        "A sample is two pictures, a state and 50 actions. Rates cover the reading loop; the "
        "process columns add imports and opening. Synthetic footage is 640 x 480, textured and "
        f"noisy, in {loader_data.EPISODES} episodes. A DataLoader has two workers and batches of "
        f"{BATCH_SIZE}. A frame is wrong if it differs from a decode from first to last.",
        *sorted({note for reader in alone if (note := bench.why_not(reader))}),
        bench.reading("AV1, keyframe every 2, one process", av1, alone, 64 * scale),
        bench.reading("AV1, keyframe every 2, DataLoader", av1, loaded, 192 * scale, workers=2),
        bench.reading("H.264, keyframe every 250, one process", h264, long_gop, 32 * scale),
        bench.caching("AV1, keyframe every 2", av1, 32 if quick else 384),
    ]
    if (shared / loader_data.REAL).is_dir():
        real = loader_data.real(work, shared)
        title = "Real SO-100 set (H.264, 320 x 240), one process"
        sections += [bench.reading(title, real, long_gop, 64 * scale), diversity(real)]
        sections.append(bench.caching("the real SO-100 set", real, 32 if quick else 384))
    else:
        sections.append("The real SO-100 set was skipped: ../shared/real is absent.")
    sections.append(bench.opening(work, av1, 2_000 if quick else 50_000))
    return "\n\n".join(sections)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="keeps the footage for the next run")
    parser.add_argument("--shared", type=Path, default=REPOSITORY.parent / "shared")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(run(arguments.work or Path(scratch), arguments.shared, arguments.quick))
