"""Finds the datasets below a raw folder, and lists the files of each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.inputs import InputFiles
from robo_assets.core.names import partition_key
from robo_assets.core.recipe import Scope
from robo_assets.formats.zarr.files import EPISODE_ENDS
from robo_assets.records import manifests
from robo_assets.sources.lerobot import hub_cache
from robo_assets.sources.lerobot.settings import LeRobotSettings, matches
from robo_assets.storage import exists, is_link, is_present
from robo_assets.storage.listing import FolderListing, list_folder, walk
from robo_assets.table.mapping import matching_patterns
from robo_assets.table.writing import TABLE_FILE

ASSET = "lerobot_episodes"

_META_SUFFIXES = (".json", ".jsonl", ".parquet")
_SUFFIXES = (".parquet", ".mp4", ".mkv", ".mov", ".avi", ".webm")
_BESIDE_DATA = {"meta", "meta_data", "videos"}
# What lerobot's tools leave beside a dataset, and inside it while they record.
_LEFT_BESIDE = {"_old": "the backup", "_v30": "the conversion's working copy"}
_LEFT_INSIDE = re.compile(r"images|tmp[a-z0-9_]{8}")
# What is read, what an export writes anew, and what needs no mention.
_KNOWN_ENTRIES = re.compile(
    r"(meta|data|videos)/|norm_stats\.json|(?i:readme|licen[cs]e)[^/]*"
    r"|meta/((info|modality|stats|relative_stats)\.json|episodes(/|\.jsonl|_stats\.jsonl)"
    r"|(sub)?tasks\.(jsonl|parquet))"
)


@dataclass
class Dataset:
    folder: Path
    repository: Path | None = None  # its folder in a Hugging Face cache
    notes: list[Finding] = field(default_factory=list)  # of what lies beside it, and is not read
    problem: Finding | None = None


@dataclass
class Collection:
    """Both by name: the path below the raw folder, or `<user>/<name>` in a cache."""

    datasets: dict[str, Dataset]
    backups: dict[str, Dataset]


def collection(scope: Scope[LeRobotSettings]) -> Collection:
    return scope.once("datasets", lambda: _find_datasets(scope))


def unmatched_patterns(scope: Scope[LeRobotSettings], name: str) -> list[str]:
    """The first dataset tells of them for all. In a home, `only` leaves out datasets on purpose."""
    settings, datasets = scope.settings, collection(scope).datasets
    if (settings.only and not scope.home.embedded) or name != next(iter(datasets), None):
        return []
    names = list(map(scope.named, datasets))
    used = {pattern for one in names for pattern in matching_patterns(settings.files, one)}
    used |= {pattern for pattern in settings.columns if any(matches(pattern, one) for one in names)}
    return [pattern for pattern in (*settings.files, *settings.columns) if pattern not in used]


def _find_datasets(scope: Scope[LeRobotSettings]) -> Collection:
    raw, roots = scope.raw, scope.roots(scope.settings.only)
    datasets: dict[str, Dataset] = {}
    found = {dataset.folder: dataset for root in roots for dataset in _below(root)}
    for dataset in sorted(found.values(), key=lambda dataset: bool(dataset.repository)):
        if dataset.repository is None:
            datasets[os.path.relpath(dataset.folder, raw)] = dataset
            continue
        inner = dataset.folder.relative_to(dataset.repository).parts[2:]
        names = hub_cache.dataset_names(os.path.relpath(dataset.repository, raw), "/".join(inner))
        datasets[names[names[0] in datasets]] = dataset
    backups = {}
    for name, copy in datasets.items():
        for suffix, what in _LEFT_BESIDE.items():
            base = name.removesuffix(suffix)
            # One that was asked for by name is read, unless a shell's glob named both.
            if base == name or copy.repository or (copy.folder in roots and base not in datasets):
                continue
            if base in datasets:
                cause = f"lerobot's tools give this name to {what} of {base}, so it is not read."
                remedy = "If it is a dataset of its own, rename it."
                datasets[base].notes.append(warning("dataset_backup", copy.folder, cause, remedy))
            # A dataset that is lost must not bring its deleted episodes back.
            if base in datasets or manifests.current(
                scope.home, ASSET, partition_key(scope.variant, base)
            ):
                backups[name] = copy
    return Collection({name: datasets[name] for name in sorted(datasets.keys() - backups)}, backups)


def _below(root: Path) -> Iterator[Dataset]:
    """A folder that cannot be listed may be a dataset, so it counts."""

    def ends_search(folder: Path, listing: FolderListing) -> bool:
        return _is_dataset(folder, listing) or hub_cache.is_cached_repository(listing)

    for folder, listing in walk(root, stop=ends_search):
        if _is_dataset(folder, listing) or (listing.problem and folder != root):
            yield Dataset(folder)
        elif hub_cache.is_cached_repository(listing):
            yield from _in_cache(folder)
        else:
            lost = (folder / name for name in listing.broken)
            yield from (Dataset(link) for link in lost if is_link(link))


def _in_cache(repository: Path) -> Iterator[Dataset]:
    if repository.name.startswith(("models--", "spaces--")):
        return
    try:
        snapshot, notes = hub_cache.current_commit(repository, lambda one: any(_below(one)))
    except BadInput as bad:
        if next(_below(repository / "snapshots"), None):
            yield Dataset(repository, repository, problem=bad.finding)
        return
    yield from (Dataset(dataset.folder, repository, [*notes]) for dataset in _below(snapshot))


def _is_dataset(folder: Path, listing: FolderListing) -> bool:
    """Also one that has lost its info.json, which must fail aloud and not just be passed over."""
    entries = {*listing.folders, *listing.broken}
    if "meta" in entries:
        info_file = os.path.join(folder, "meta", "info.json")
        if is_present(info_file):
            return True
        if folder.suffix == ".zarr" or exists(os.path.join(folder, EPISODE_ENDS)):
            return False  # Diffusion Policy's replay buffers also have `data` and `meta`
    return "data" in entries and bool(entries & _BESIDE_DATA)


def other_entries(dataset: Path) -> list[str]:
    """The files and folders in it and in its meta/ that LeRobot does not define."""
    names = []
    for prefix in ("", "meta/"):
        listing = list_folder(dataset / prefix)
        folders = (f"{name}/" for name in listing.folders if not _LEFT_INSIDE.fullmatch(name))
        names += [prefix + name for name in (*listing.files, *folders) if name != TABLE_FILE]

    def holds_files(name: str) -> bool:
        # Our own table may lie inside a dataset, and must not make itself stale.
        return any(set(listing.files) - {TABLE_FILE} for _, listing in walk(dataset / name))

    unknown = (name for name in names if not _KNOWN_ENTRIES.fullmatch(name))
    return [name for name in unknown if not name.endswith("/") or holds_files(name)]


def dataset_source(dataset_id: str, dataset: Dataset) -> InputFiles:
    if dataset.problem:
        raise BadInput.of(dataset.problem)
    root, files, problem = dataset.folder, list[str](), None
    arriving = bool(hub_cache.unfinished_download(root, dataset.repository))

    def is_scratch(folder: str, _: FolderListing) -> bool:
        above, name = os.path.split(folder)
        return above == top and bool(_LEFT_INSIDE.fullmatch(name))

    for folder, listing in walk(top := str(root), stop=is_scratch):
        arriving |= listing.arriving
        problem = listing.problem if folder == top else problem
        suffixes = _META_SUFFIXES if folder.endswith("/meta") else _SUFFIXES
        if not is_scratch(folder, listing):
            # Our own table may lie inside a dataset, and must not make itself stale.
            files += [
                f"{folder}/{name}"
                for name in (*listing.files, *listing.broken)
                if name.lower().endswith(suffixes) and name != TABLE_FILE
            ]
    # One lost video must not keep sensors from the rest for ever, so only meta/ is waited for.
    complete = not arriving and f"{root}/meta/info.json" in files
    return InputFiles(dataset_id, root, tuple(files), complete, problem)
