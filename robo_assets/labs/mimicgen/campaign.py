"""A campaign's folders, and what their names say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from robo_assets.core.findings import Finding
from robo_assets.core.recipe import Scope
from robo_assets.labs.mimicgen.settings import MimicGenSettings
from robo_assets.storage import file_status, is_folder, is_link
from robo_assets.storage.listing import list_folder

MimicGenScope = Scope[MimicGenSettings]

CAMPAIGN = "default"  # the one partition of `selection` and of `render_plan`
TIMES_FILE = "episode_times.tsv"
MERGED_FILE = "demo.hdf5"


@dataclass(frozen=True)
class Workers:
    finished: list[str]
    unfinished: list[str]  # running or crashed: nothing on disk tells which
    with_tmp: list[str]  # those of `unfinished` that have begun to generate
    unprefixed: list[str]  # laid out as workers, but named otherwise
    problem: Finding | None  # why the campaign's folder could not be listed


def run_folder(root: Path, worker: str) -> Path:
    return root / worker / worker


def out_folder(scope: MimicGenScope) -> Path:
    return scope.out(scope.settings.out, "mimicgen")


def source_file(scope: MimicGenScope) -> Path:
    configured = scope.settings.source
    return scope.input_path(configured) if configured else scope.raw / "source.hdf5"


def find_workers(scope: MimicGenScope) -> Workers:
    prefixes = tuple(scope.settings.worker_prefixes)
    return scope.once(f"workers {prefixes}", lambda: _list_workers(scope.raw, prefixes))


def _list_workers(root: Path, prefixes: tuple[str, ...]) -> Workers:
    listing = list_folder(root)
    workers = Workers([], [], [], [], listing.problem if is_folder(root) else None)
    for name in sorted(listing.folders + listing.broken):
        run = run_folder(root, name)
        if not name.startswith(prefixes):
            if is_folder(run):
                workers.unprefixed.append(name)
        elif _is_absent(run / MERGED_FILE) and name not in listing.broken:
            workers.unfinished.append(name)
            if is_folder(run / "tmp"):
                workers.with_tmp.append(name)
        else:
            workers.finished.append(name)
    return workers


def _is_absent(path: Path) -> bool:
    """False where we may not look, so that the worker fails with that reason."""
    try:
        file_status(path)
    except OSError as cause:
        return isinstance(cause, FileNotFoundError | NotADirectoryError) and not is_link(path)
    return False


def target_of(worker: str, prefixes: Sequence[str]) -> str:
    """`nat_teapot_6_w0` gives `teapot_6`."""
    prefix = max(
        (candidate for candidate in prefixes if worker.startswith(candidate)), key=len, default=""
    )
    rest = worker[len(prefix) :]
    return re.sub(r"_w\d+$", "", rest if prefix.endswith("_") else rest.lstrip("_")) or worker


def category_of(target: str, overrides: Mapping[str, str]) -> str:
    """`MeasuringCup009` gives `measuring_cup`, and `teapot_6` gives `teapot`."""
    if target in overrides:
        return overrides[target]
    stem = target.rstrip("0123456789").strip("_-. ")
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", stem)
    return words.lower() or "object"
