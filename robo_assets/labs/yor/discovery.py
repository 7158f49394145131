"""Finding a task's episodes, and whatever looks like one but lies where none is read."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.inputs import InputFiles
from robo_assets.core.names import printable
from robo_assets.labs.yor.layout import EPISODE_FILES, EPISODE_PREFIX
from robo_assets.storage.listing import FolderListing, list_folder, unreadable, walk

_SEARCH_DEPTH = 2  # levels below a folder that is no episode


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    episodes: list[Path]  # by name as text, which is their order in the dataset
    misplaced: list[Finding]
    problem: Finding | None

    def why_empty(self) -> Finding:
        if self.problem:
            return self.problem
        if self.misplaced:
            return replace(self.misplaced[0], severity="error")
        return error("no_episodes", self.path, "It holds no ep_* folder.", "Check the path.")


def list_task(folder: Path) -> TaskFolder:
    listing = list_folder(folder)
    names = sorted(filter(_is_episode_name, listing.folders + listing.broken))
    misplaced = [
        _misplaced(folder / name, "This is a file, not an episode's folder.", "Unpack or move it.")
        for name in filter(_is_episode_name, listing.files)
    ]
    if _holds_recording(listing):
        cause = "This folder stands for a task, but an episode's files lie directly in it."
        remedy = (
            "Move them into <task>/ep_<number>/. If ep_* lie directly in `raw`, set `task` under "
            "[yor], or give that folder to `convert yor`."
        )
        misplaced.append(_misplaced(folder, cause, remedy))
    for name in listing.folders:
        if not _is_episode_name(name) and (recording := _first_recording(folder / name)):
            cause = "It looks like an episode, but only ep_* folders directly in a task are read."
            misplaced.append(_misplaced(recording, cause, "Rename or move it, and any beside it."))
    return TaskFolder(folder, [folder / name for name in names], misplaced, listing.problem)


def episode_source(episode_id: str, folder: Path) -> InputFiles:
    listing = list_folder(folder)
    files = tuple(f"{folder}/{name}" for name in EPISODE_FILES if name in listing.files)
    whole = len(files) == len(EPISODE_FILES)
    problem = listing.problem or (None if whole else _incomplete(folder, listing))
    return InputFiles(episode_id, folder, files, whole and not listing.arriving, problem)


def is_episode(folder: Path) -> bool:
    return _is_episode_name(folder.name) and _holds_recording(list_folder(folder))


def _is_episode_name(name: str) -> bool:
    return name.startswith(EPISODE_PREFIX)


def _holds_recording(listing: FolderListing) -> bool:
    return any(name in listing.files for name in EPISODE_FILES)


def _first_recording(top: Path) -> Path | None:
    deepest = len(top.parts) + _SEARCH_DEPTH
    below = walk(top, stop=lambda folder, _: len(folder.parts) >= deepest)
    return next((folder for folder, listing in below if _holds_recording(listing)), None)


def _misplaced(path: Path, cause: str, remedy: str) -> Finding:
    return warning("episode_misplaced", path, cause, remedy)


def _incomplete(folder: Path, listing: FolderListing) -> Finding:
    missing = [name for name in EPISODE_FILES if name not in listing.files]
    for name in missing:
        if name in listing.broken:
            return unreadable(folder / name, FileNotFoundError())
    others = {name.lower(): name for name in listing.files if name not in EPISODE_FILES}
    remedy = "Copy the episode again."
    if close := get_close_matches(missing[0], others, n=1, cutoff=0.7):
        remedy = f"If {printable(others[close[0]])} is {missing[0]}, rename it."
    elif inner := _first_recording(folder) if len(missing) == len(EPISODE_FILES) else None:
        remedy = f"Move the files up from {printable(str(inner.relative_to(folder)))}/."
    return error("episode_incomplete", folder, f"It lacks {', '.join(missing)}.", remedy)
