"""A small and a large built home, for the benchmarks of what must not grow with a collection."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Command, measure, robo_assets
from benchmarks.workspace import cached


def built_homes(work: Path, quick: bool) -> list[Path]:
    """Of 1,008 and 50,400 LeRobot episodes, each with an SO-100 index. They are kept."""
    sizes, episodes = ((1, 2), 4) if quick else ((16, 800), 63)
    shared, homes = work.with_name("homes"), []
    shared.mkdir(exist_ok=True)
    for datasets in sizes:
        home = shared / f"home-{datasets}-{episodes}"
        link = home / "raw" / "lerobot"
        if not link.exists():
            link.parent.mkdir(parents=True)
            link.symlink_to(cached(shared, inputs.lerobot_datasets, datasets, episodes))
        (home / "robo_assets.toml").write_text('[lerobot]\ncheck_frames = "keyframes"\n')
        measure(Command(robo_assets("build", "--home", home)))
        homes.append(home)
    return homes


@contextmanager
def copies(homes: Sequence[Path]) -> Iterator[dict[str, Path]]:
    """To be changed at will, by a title such as "1,008 episodes". Their catalogs are up to date."""
    with tempfile.TemporaryDirectory(prefix="robo-assets-") as scratch:
        copied = {}
        for number, home in enumerate(homes):
            copy = shutil.copytree(home, Path(scratch, str(number)), symlinks=True)
            [count] = sql(copy, "SELECT count(*) FROM episodes")
            copied[f"{int(count):,} episodes"] = copy
        yield copied


def sql(home: Path, query: str) -> list[str]:
    """Its one column."""
    command = Command(robo_assets("sql", query, "--format", "csv", "--home", home))
    return measure(command).stdout.splitlines()[1:]


def compare_named_homes(compare: Callable[[Sequence[Path]], str]) -> None:
    if len(sys.argv) != 3:
        sys.exit("Name a small and a large built home, whose raw/lerobot is a link.")
    print(compare([Path(name) for name in sys.argv[1:]]))
