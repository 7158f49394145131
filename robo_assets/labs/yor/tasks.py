"""The tasks that the YOR pipeline's assets are partitioned by."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import printable
from robo_assets.core.recipe import Scope
from robo_assets.labs.yor.discovery import TaskFolder, episode_source, is_episode, list_task
from robo_assets.labs.yor.layout import ROBOT_LOG
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.storage import exists
from robo_assets.storage.listing import list_folder, walk

YorScope = Scope[YorSettings]


def task_names(scope: YorScope) -> list[str]:
    """Each is its folder's path below `raw`, unless the setting `task` names it."""
    if scope.settings.only:
        return list(_narrowed(scope))
    if scope.settings.task:
        return [scope.settings.task]
    listing = list_folder(scope.raw)
    tasks = {name: task_folder(scope, name) for name in sorted(listing.folders + listing.broken)}
    return [name for name, task in tasks.items() if task.episodes or task.misplaced or task.problem]


def task_folder(scope: YorScope, name: str) -> TaskFolder:
    folder = scope.raw if scope.settings.task == name else scope.raw / name
    if scope.settings.only:
        return _narrowed(scope).get(name) or TaskFolder(folder, [], [], None)
    return scope.once(f"yor task {name}", lambda: list_task(folder))


def task_text(scope: YorScope, name: str) -> str:
    return printable((scope.raw / name).name)


def is_narrowed_away(scope: YorScope, name: str) -> bool:
    """A task of which `only` names single episodes is still there."""
    only = scope.settings.only
    return bool(only) and name not in _narrowed(scope) and scope.is_narrowed_away(only, name)


def task_sources(scope: YorScope, name: str, previous: Manifest | None) -> Sequence[InputFiles]:
    task = task_folder(scope, name)
    # A task that was built and then emptied is orphaned, not failed.
    if not task.episodes and not previous:
        raise BadInput.of(task.why_empty())
    return [
        episode_source(scope.episode_id(os.path.relpath(folder, scope.raw)), folder)
        for folder in task.episodes
    ]


def misplaced_context(scope: YorScope, name: str) -> dict[str, list[str]]:
    paths = [scope.home.relative(finding.path) for finding in task_folder(scope, name).misplaced]
    return {"the list of misplaced episodes": paths}


def recognised_paths(scope: YorScope) -> Iterator[Path]:
    for task in (task_folder(scope, name) for name in task_names(scope)):
        yield from task.episodes
        yield from (Path(finding.path) for finding in filter(None, (*task.misplaced, task.problem)))


def log_hash(recording: Input) -> str | None:
    """An episode's trajectory hash, which is known without decoding it."""
    logs = (file.hash for file in recording.files if file.path.endswith(f"/{ROBOT_LOG}"))
    return next(logs, None)


def _narrowed(scope: YorScope) -> dict[str, TaskFolder]:
    return scope.once("yor tasks in `only`", lambda: _find(scope))


def _find(scope: YorScope) -> dict[str, TaskFolder]:
    """At any depth. Other kinds of recording may lie there too, so a task needs a real episode."""
    roots = set(scope.roots(scope.settings.only))
    found = {root.parent: list_task(root.parent) for root in roots if is_episode(root)}
    for root in roots:
        if not exists(root):
            found[root] = list_task(root)
        for folder, listing in walk(root, stop=lambda folder, _: is_episode(folder)):
            if any(is_episode(folder / name) for name in listing.folders):
                found[folder] = list_task(folder)

    def is_taken(path: Path) -> bool:
        return not roots.isdisjoint((path, *path.parents))

    read = {episode for task in found.values() for episode in task.episodes}
    tasks = {}
    for folder, task in sorted(found.items()):
        is_top = scope.raw.is_relative_to(folder)  # or above it, where `raw` is one episode
        name = (scope.settings.task or ".") if is_top else os.path.relpath(folder, scope.raw)
        misplaced = [
            finding
            for finding in task.misplaced
            if is_taken(Path(finding.path)) and Path(finding.path) not in read
        ]
        episodes = list(filter(is_taken, task.episodes))
        tasks[name] = replace(task, episodes=episodes, misplaced=misplaced)
    return tasks
