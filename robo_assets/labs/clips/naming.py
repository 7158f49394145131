"""The name that an episode's clips share: the start of the MD5 of the episode's real path."""

import hashlib
import os
from collections import Counter
from pathlib import Path

from robo_assets.core.recipe import Scope
from robo_assets.labs.clips.discovery import episode_names, tasks
from robo_assets.labs.clips.settings import ClipSettings


def first_name(scope: Scope[ClipSettings], task: str, episode: str) -> str:
    """Where several links lead to one folder, each is named for its own path instead."""
    folder = (
        scope.once("real raw folder", lambda: Path(os.path.realpath(scope.raw))) / task / episode
    )
    real = os.path.realpath(folder)
    is_shared = real != str(folder) and _real_paths(scope)[real] > 1
    path = os.fsencode(folder if is_shared else real)
    return hashlib.md5(path, usedforsecurity=False).hexdigest()[:12]


def _real_paths(scope: Scope[ClipSettings]) -> Counter[str]:
    return scope.once(
        "real episode paths",
        lambda: Counter(
            os.path.realpath(scope.raw / task / episode)
            for task in tasks(scope)
            for episode in episode_names(scope, task)
        ),
    )
