"""How costs grow: each dimension at ten times its size, and a collection at fifty times."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.homes import built_homes, compare_named_homes, copies
from benchmarks.measure import (
    Command,
    Measurement,
    interleaved,
    measure,
    python,
    robo_assets,
    table,
)
from benchmarks.workspace import apart, cached, clear

FACTOR = 10
_SET = '[sets.all]\nexport = ["lerobot_v3"]\ncache = "jpeg"\n'
_BARE_STAT = """
import os, sys
for folder, _, names in os.walk(sys.argv[1], followlinks=True):
    for name in names:
        os.stat(f"{folder}/{name}")
"""
_FLOOR = "a bare `stat` of the raw files"


@dataclass(frozen=True)
class Dimension:
    name: str
    size: int
    quick_size: int
    place: str  # of the recordings, below raw/
    write: Callable[..., None]
    arguments: Callable[[int], tuple[int, ...]]  # for `write`, at a size
    is_history: bool = False  # the size counts earlier builds
    config: str = ""


def _dimensions(quick: bool) -> list[Dimension]:
    ticks, strip, listed = (12, 4, 2) if quick else (90, 500, 63)
    yor, strips, datasets = inputs.yor_episodes, inputs.strips, inputs.lerobot_datasets
    return [
        Dimension("YOR episodes", 20, 1, "yor/task", yor, lambda n: (n, ticks, 120)),
        Dimension("frames in a YOR episode", 900, 12, "yor/task", yor, lambda n: (2, n, 120)),
        Dimension("PNG episodes", 20, 1, "keygrip", inputs.png_episodes, lambda n: (n, 16, 120)),
        Dimension("MimicGen workers", 32, 1, "mimicgen", inputs.campaign, lambda n: (n, 12, 12)),
        Dimension("strips in a task", 4, 1, "strips", strips, lambda n: (1, n, strip)),
        Dimension("strip tasks", 21, 1, "strips", strips, lambda n: (n, 2, strip // 25 + 1)),
        Dimension(
            f"datasets of {listed} episodes", 80, 1, "lerobot", datasets, lambda n: (n, listed)
        ),
        Dimension(
            "such datasets, with a set, an export and a cache",
            4,
            1,
            "lerobot",
            datasets,
            lambda n: (n, listed),
            config=_SET,
        ),
        Dimension("earlier builds", 5, 1, "strips", strips, lambda _: (8, 1, 2), is_history=True),
    ]


def run(work: Path, shared: Path, quick: bool) -> str:
    rows = []
    for dimension in _dimensions(quick):
        size = dimension.quick_size if quick else dimension.size
        small, large = (_measure_at(work, dimension, n) for n in (size, FACTOR * size))
        for step, a in small.items():
            b = large[step]
            rows.append(
                [
                    f"{size:,} → {FACTOR * size:,} {dimension.name}" if step == "build" else "",
                    step,
                    f"{a.wall_s:.1f} → {b.wall_s:.1f}",
                    f"{a.cpu_s:.1f} → {b.cpu_s:.1f}",
                    f"{b.cpu_s / a.cpu_s:.1f}x",
                    f"{a.peak_mb:,.0f} → {b.peak_mb:,.0f}",
                ]
            )
    header = ["size", "command", "wall s", "CPU s", "CPU grows", "peak MB"]
    return f"## Growth at {FACTOR} times the size\n\n{table(header, rows)}"


def _measure_at(work: Path, dimension: Dimension, size: int) -> dict[str, Measurement]:
    recordings = cached(work, dimension.write, *dimension.arguments(size))
    home = work / "home"
    clear(home)
    link = home / "raw" / dimension.place
    link.parent.mkdir(parents=True)
    link.symlink_to(recordings)
    (home / "robo_assets.toml").write_text(dimension.config)
    forced = Command(robo_assets("build", "--force", "--home", home))
    for _ in range(size if dimension.is_history else 0):
        measure(forced)
    plain_build = Command(robo_assets("build", "--home", home))
    steps = {
        "build": forced if dimension.is_history else plain_build,
        "nothing new": plain_build,
        "report": Command(robo_assets("report", "--home", home)),
    }
    if dimension.place == "lerobot":
        query = "SELECT count(*) FROM near_duplicates"
        steps["near-duplicates"] = Command(robo_assets("sql", query, "--home", home))
    results = interleaved(steps, rounds=1)
    clear(home)
    return results


def collection(work: Path, shared: Path, quick: bool) -> str:
    return compare(built_homes(work, quick), rounds=1 if quick else 3)


def compare(homes: Sequence[Path], rounds: int = 1) -> str:
    with copies(homes) as copied:
        small, large = (interleaved(_steps(_opened(home)), rounds) for home in copied.values())
    rows = [
        [
            step,
            f"{a.wall_s:.2f} → {b.wall_s:.2f}",
            f"{a.cpu_s:.2f} → {b.cpu_s:.2f}",
            f"{b.cpu_s / a.cpu_s:.1f}x",
            f"{b.cpu_s / large[_FLOOR].cpu_s:.1f}x",
            f"{a.peak_mb:,.0f} → {b.peak_mb:,.0f}",
        ]
        for step, a in small.items()
        for b in [large[step]]
    ]
    header = ["command", "wall s", "CPU s", "CPU grows", "of the larger's `stat`", "peak MB"]
    return f"## {' → '.join(copied)}\n\n{table(header, rows)}"


def _steps(home: Path) -> dict[str, Command]:
    """In an order that leaves nothing stale. A whole build also makes the SO-100 index anew."""
    build, add = robo_assets("build", "--home", home), partial(apart, _add_episode, home)
    return {
        "one new episode, its table alone": Command([*build, "lerobot_episodes"], add),
        "one new episode, and all that stands on it": Command(build, add),
        "nothing new": Command(build),
        "status": Command(robo_assets("status", "--home", home)),
        _FLOOR: Command(python("-c", _BARE_STAT, home / "raw")),
    }


def _opened(home: Path) -> Path:
    """With its caches filled, and a raw folder in which what is added reaches no other home."""
    raw = home / "raw" / "lerobot"
    users = list(raw.resolve().iterdir())
    raw.unlink()
    raw.mkdir()
    for user in users:
        (raw / user.name).symlink_to(user)
    build = robo_assets("build", "--home", home)
    measure(Command(build, partial(apart, _add_episode, home)))
    return home


def _add_episode(home: Path) -> None:
    """As a dataset of its own, and unlike any other episode."""
    from robo_assets.samples.lerobot import SampleDataset

    added = home / "raw" / "lerobot" / "added"
    number = len(list(added.glob("*")))
    info = next((home / "raw" / "lerobot").glob("*/*/meta/info.json"))
    robot_type = json.loads(info.read_text())["robot_type"]
    sample = SampleDataset(lengths=[24], seed=1000 + number, robot_type=robot_type)
    sample.write(added / f"dataset_{number}")


if __name__ == "__main__":
    compare_named_homes(compare)
