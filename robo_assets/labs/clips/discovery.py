"""Which tasks and episodes the raw folder holds, and which of them `max_episodes` lets in."""

import os
import re
from fnmatch import translate
from pathlib import Path

from robo_assets.core.findings import error
from robo_assets.core.inputs import InputFiles
from robo_assets.core.names import counted
from robo_assets.core.recipe import Scope
from robo_assets.labs.clips.settings import ClipSettings
from robo_assets.storage.listing import FolderListing, list_folder

_LAYOUT = "Frames belong in <task>/<episode>/ below the raw folder."


def cache_folder(scope: Scope[ClipSettings]) -> Path:
    return scope.out(scope.settings.out, "clip_cache")


def tasks(scope: Scope[ClipSettings]) -> dict[str, FolderListing]:
    """In order. A folder with neither episodes nor frames, such as the cache, is no task."""

    def find() -> dict[str, FolderListing]:
        root = list_folder(scope.raw)
        if root.problem and root.problem.rule == "unreadable":
            return {scope.raw.name: root}  # a stand-in, so that the build says why it has no data
        names = sorted(root.folders + root.broken)
        listings = {name: list_folder(scope.raw / name) for name in names}
        return {
            name: listing
            for name, listing in listings.items()
            if listing.folders or listing.broken or listing.problem or _pngs(listing)
        }

    return scope.once("clip tasks", find)


def episode_names(scope: Scope[ClipSettings], task: str) -> list[str]:
    listing = tasks(scope).get(task, FolderListing())
    cache = cache_folder(scope)
    skipped = cache.name if cache.parent == scope.raw / task else None
    names = listing.folders + [name for name in listing.broken if not _is_png(name)]
    return sorted(name for name in names if name != skipped)


def task_source(scope: Scope[ClipSettings], task: str) -> InputFiles | None:
    """Stands in for the episodes of a task folder that shows none."""
    listing, folder = tasks(scope).get(task), scope.raw / task
    if listing is None or episode_names(scope, task) or not (listing.problem or _pngs(listing)):
        return None
    cause = "It holds PNG files, but no episode folders."
    problem = listing.problem or error("no_frames", folder, cause, _LAYOUT)
    return InputFiles(scope.episode_id(task), folder, (), problem=problem)


def episode_source(scope: Scope[ClipSettings], task: str, episode: str) -> InputFiles:
    folder = scope.raw / task / episode
    listing = list_folder(folder)
    pattern = scope.settings.frame_glob
    pngs = _pngs(listing)
    frames = list(filter(re.compile(translate(pattern), re.IGNORECASE).match, pngs))
    problem = listing.problem
    if pngs and not frames:
        cause = f"None of its {counted(len(pngs), 'PNG file')} matches frame_glob {pattern!r}."
        problem = error("no_frames", folder, cause, "Change frame_glob.")
    elif not pngs:
        problem = problem or error("no_frames", folder, "It holds no PNG file.", _LAYOUT)
    prefix = os.path.join(folder, "")
    return InputFiles(
        scope.episode_id(f"{task}/{episode}"),
        folder,
        tuple(prefix + name for name in frames or pngs),  # a mistyped glob is not deleted data
        complete=bool(pngs) and not listing.arriving,
        problem=problem,
    )


def last_episode(scope: Scope[ClipSettings]) -> tuple[str, str] | None:
    """The task and episode at which `max_episodes` is reached. Short episodes do not count."""
    settings = scope.settings

    def find() -> tuple[str, str] | None:
        count = 0
        for task in tasks(scope):
            for episode in episode_names(scope, task):
                source = episode_source(scope, task, episode)
                count += not source.problem and len(source.files) >= settings.num_frames
                if count == settings.max_episodes:
                    return task, episode
        return None

    return scope.once(f"last episode of {settings}", find) if settings.max_episodes else None


def _pngs(listing: FolderListing) -> list[str]:
    return sorted(filter(_is_png, listing.files + listing.broken))


def _is_png(name: str) -> bool:
    return name[-4:].lower() == ".png"
