"""An episode that is read by a mapping alone: the config's, or a `Layout`."""

import re
from collections.abc import Container
from pathlib import Path

from robo_assets.episode.record import Episode
from robo_assets.formats import hdf5
from robo_assets.readers.hdf5 import Hdf5Datasets
from robo_assets.sources.hdf5.arrays import arrays_below
from robo_assets.sources.hdf5.attributes import stated_rate, success_dataset
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.settings import FileSettings, plain_path
from robo_assets.sources.hdf5.streams import Hdf5Episode, Steps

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


def mapped_episode(steps: Steps, layout: Layout) -> Hdf5Episode:
    """The settings of `steps` must be those that the layout has completed."""
    settings = steps.settings
    signals = steps.action_and_state(action=layout.action, state=layout.state)
    signals |= steps.columns({})
    cameras = steps.named_cameras(
        settings.cameras or {}, upside_down=bool(settings.upside_down), bgr=bool(settings.bgr)
    )
    fps = settings.fps or layout.fps or stated_rate(steps.path, steps.group)
    fps = fps or stated_rate(steps.path, steps.group.file)
    lacks = {}
    if not fps:
        lacks["rate"] = layout.about_rate
    if settings.state is None and not layout.state:
        lacks["state"] = layout.about_state
    if cameras and settings.bgr is None:
        lacks["colour order"] = layout.about_bgr
    episode = Episode(
        task=layout.task,
        fps=fps,
        num_steps=steps.count,
        streams=[*signals.values(), *cameras],
        metadata=layout.metadata,
        broken_cameras=steps.broken_cameras,
        lacks=lacks,
        unread_columns=steps.unread,
    )
    return Hdf5Episode(
        episode, layout.name, layout.assumed, steps.findings, steps.trajectory([]), layout.simulated
    )


def unmapped_arrays(steps: Steps, episode: Episode) -> list[str]:
    """Those of the episode's group that are neither mapped nor ignored."""
    settings = steps.settings
    names = [*(settings.cameras or {}).values(), *(settings.columns or {}).values()]
    for signal in episode.signals.values():
        names += (name.removeprefix(steps.prefix) for name in signal.options(Hdf5Datasets).datasets)
    mapped = {*map(plain_path, names), *success_dataset(steps.path, steps.group)}
    arrays = arrays_below(steps.path, steps.group)
    return [name for name in arrays if name not in mapped and not settings.ignores(name)]


def arrays_beside(
    path: Path, file: hdf5.Node, folder: str, episodes: Container[str], settings: FileSettings
) -> list[str]:
    """The members of a file of several episodes that are in none of them, and are not ignored."""
    names = [name for name in hdf5.members(file) if name != folder] if folder else []
    members = hdf5.members(hdf5.group_at(path, file, folder))
    names += [plain_path(f"{folder}/{name}") for name in members if name not in episodes]
    return [name for name in names if not settings.ignores(name)]
