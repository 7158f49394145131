"""The groups of a file that holds several episodes."""

import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from robo_assets.core.errors import FindingError
from robo_assets.core.findings import AnyPath
from robo_assets.episode import left_out
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.table.mapping import plain_path
from robo_assets.table.stated import METADATA_GROUPS

# Not any name with a number: `arm_0` and `camera_1` are parts of one episode.
_EPISODE_NAME = re.compile(
    r"(?:demo|ep|episode|rollout|traj|trajectory|trial)[_-]?([0-9]{1,18})", re.IGNORECASE
)
_EPISODE_FOLDERS = ("", "data", "demos", "episodes", "trajectories")


def episode_groups(path: Path, file: hdf5.Node) -> tuple[str, dict[str, int]]:
    """The group that holds a file's episodes, and each one's name with its number, in order.

    There are none if the whole file is one episode. The config has no say in this, so that
    another mapping changes no id.
    """
    for folder in _EPISODE_FOLDERS:
        group = hdf5.group_at(path, file, folder)
        matches = filter(None, map(_EPISODE_NAME.fullmatch, hdf5.members(group)))
        numbered = sorted((int(match[1]), match[0]) for match in matches)
        if any(hdf5.group_at(path, group, name) is not None for _, name in numbered):
            return folder, {name: number for number, name in numbered}
    return "", {}


def metadata_groups(path: AnyPath, parent: hdf5.Node) -> dict[str, hdf5.Node]:
    """The groups in `parent` that describe it. It may hold many episodes, so it is not listed."""
    groups = {}
    for usual in METADATA_GROUPS:
        for name in (usual, usual.title(), usual.title().replace("data", "Data"), usual.upper()):
            with suppress(FindingError), hdf5.decoding(path):
                if (group := hdf5.group_at(path, parent, name)) is not None:
                    groups[name] = group
    return groups


def outside_episodes(
    path: Path, file: hdf5.Node, folder: str, episodes: Container[str], settings: FileSettings
) -> dict[str, str]:
    """The members of the file that are in none of its episodes, each with why it is left out."""
    names = []
    for place in dict.fromkeys(("", folder)):
        group = hdf5.group_at(path, file, place)
        inherited = metadata_groups(path, group)
        its_episodes = episodes if place == folder else [folder]
        names += [
            plain_path(f"{place}/{name}")
            for name in hdf5.members(group)
            if name not in its_episodes and name not in inherited
        ]
    return {
        f"/{name}": left_out.IGNORED if settings.ignores(name) else left_out.OUTSIDE_EPISODES
        for name in names
    }
