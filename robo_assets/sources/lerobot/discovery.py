"""Finds the datasets below a raw folder, and lists the files of each."""

import os
from pathlib import Path

from robo_assets.core.inputs import InputFiles
from robo_assets.core.listing import Listing, walk

EPISODES_FILE = "episodes.parquet"

_META_SUFFIXES = (".json", ".jsonl", ".parquet")
_SUFFIXES = (".parquet", ".mp4", ".mkv", ".mov", ".avi", ".webm")
_BESIDE_DATA = {"meta", "meta_data", "videos"}


def find_datasets(raw: Path) -> list[str]:
    """Their paths below `raw`. A folder that cannot be listed may be one, so it counts."""
    names = []
    for folder, listing in walk(raw, stop=_is_dataset):
        if _is_dataset(folder, listing) or (listing.problem and folder != raw):
            names.append(os.path.relpath(folder, raw))
        else:
            lost = (folder / name for name in listing.broken if (folder / name).is_symlink())
            names += [os.path.relpath(link, raw) for link in lost]
    return sorted(names)


def _is_dataset(folder: Path, listing: Listing) -> bool:
    """Also one that has lost its info.json, which must fail aloud and not just be passed over."""
    entries = {*listing.folders, *listing.broken}
    if "meta" in entries and os.path.lexists(folder / "meta" / "info.json"):
        return True
    return "data" in entries and bool(entries & _BESIDE_DATA)


def dataset_source(dataset_id: str, dataset: Path) -> InputFiles:
    files: list[str] = []
    arriving, problem = False, None
    loose_frames = dataset / "images"  # where LeRobot keeps them while it records
    for folder, listing in walk(dataset, stop=lambda folder, _: folder == loose_frames):
        arriving |= listing.arriving
        problem = listing.problem if folder == dataset else problem
        suffixes = _META_SUFFIXES if folder.name == "meta" else _SUFFIXES
        # Our own table may lie inside a dataset, and must not make itself stale.
        names = (name for name in (*listing.files, *listing.broken) if name != EPISODES_FILE)
        files += [f"{folder}/{name}" for name in names if name.lower().endswith(suffixes)]
    # One lost video must not keep sensors from the rest for ever, so only meta/ is waited for.
    complete = not arriving and f"{dataset}/meta/info.json" in files
    return InputFiles(dataset_id, dataset, tuple(files), complete, problem)
