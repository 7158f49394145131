"""Tells a file's layout, and finds its episodes. No picture is decoded."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import Fact
from robo_assets.core.names import some
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.aloha import aloha_episode, is_aloha
from robo_assets.sources.hdf5.describing import Hdf5Episode, mapped_episode
from robo_assets.sources.hdf5.groups import episode_groups, metadata_groups, outside_episodes
from robo_assets.sources.hdf5.isaac_lab import is_isaac_lab, isaac_lab_episode
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.maniskill import ManiSkillFile, is_maniskill
from robo_assets.sources.hdf5.robomimic import DemoFile
from robo_assets.sources.hdf5.robomind import robomind_layout
from robo_assets.sources.hdf5.robotwin import robotwin_layout
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Steps, without_column
from robo_assets.sources.hdf5.unknown_layout import unknown_layout

_DEMO_NAME = re.compile(r"demo_([0-9]{1,18})")
_MASKS = "mask"


@dataclass(frozen=True)
class FoundEpisode:
    place: str  # its group; "" where the whole file is one episode
    describe: Callable[[], Hdf5Episode]  # it may raise BadInput
    facts: dict[str, Fact] = field(default_factory=dict)
    is_demo: bool = False  # it lies in robomimic's groups


def find_episodes(
    path: Path, file: hdf5.Node, settings: FileSettings
) -> Iterator[FoundEpisode | Finding]:
    data = hdf5.group_at(path, file, "data")
    if is_aloha(path, file):
        yield FoundEpisode("", partial(aloha_episode, path, file, settings))
    elif any(map(_DEMO_NAME.fullmatch, hdf5.members(data))):
        yield from _demos(DemoFile(path, data), settings)
    elif is_maniskill(path, file):
        described_in = ManiSkillFile(path)
        yield from described_in.findings
        layout_of = partial(described_in.layout, needs_rate=not settings.fps)
        yield from _mapped(path, file, settings, layout_of)
    elif (known := robotwin_layout(path, file) or robomind_layout(path, file)) or settings.action:
        yield from _mapped(path, file, settings, lambda *_: known or Layout())
    elif data is not None and not hdf5.members(data):
        cause = "Its `data` holds nothing, and no group named like demo_7."
        raise BadInput("not_demos", path, cause, "Write it again, or move it away.")
    else:
        raise unknown_layout(path, file)


def _mapped(
    path: Path,
    file: hdf5.Node,
    settings: FileSettings,
    layout_of: Callable[[hdf5.Node, int], Layout],
) -> Iterator[FoundEpisode]:
    """`layout_of` takes an episode's group and its number."""
    folder, episodes = episode_groups(path, file)
    outside = outside_episodes(path, file, folder, episodes, settings) if episodes else {}

    def describe(place: str, number: int) -> Hdf5Episode:
        if (group := hdf5.group_at(path, file, place)) is None:
            cause, remedy = "It is not a group.", "Write the file again, or exclude the episode."
            raise BadInput("demo_without_actions", path, cause, remedy)
        steps = Steps(path, group, place, settings, left_out=dict(outside))
        return mapped_episode(steps, layout_of(group, number))

    if not episodes:
        yield FoundEpisode("", partial(describe, "", 0))
    for name, number in episodes.items():
        place = f"{folder}/{name}/".lstrip("/")
        yield FoundEpisode(place, partial(describe, place, number), {"episode_index": number})


def _demos(file: DemoFile, settings: FileSettings) -> Iterator[FoundEpisode | Finding]:
    members = hdf5.members(file.data)
    names = sorted(filter(_DEMO_NAME.fullmatch, members), key=lambda name: int(name[5:]))
    if others := sorted(set(members) - {*names, *metadata_groups(file.path, file.data)}):
        cause = f"`data` holds {some(others)}, not named like demo_7 and so left out."
        yield warning("not_a_demo", file.path, cause, "Rename or delete them.")
    outside = outside_episodes(file.path, file.data.file, "data", set(names), settings)
    masks: dict[str, list[str]] = {}
    try:
        with hdf5.decoding(file.path):
            masks = _masks(file)
        outside.pop(f"/{_MASKS}", None)
    except BadInput as failure:
        yield without_column("the fact `masks`", failure.finding)

    def describe(name: str) -> Hdf5Episode:
        found = _demo(file, name, settings)
        episode = msgspec.structs.replace(
            found.episode,
            metadata=found.episode.metadata | ({_MASKS: masks.get(name, [])} if masks else {}),
            left_out=found.episode.left_out | outside,
        )
        return replace(found, episode=episode)

    for name in names:
        facts: dict[str, Fact] = {"episode_index": int(name[5:]), "masks": masks.get(name, [])}
        yield FoundEpisode(f"data/{name}/", partial(describe, name), facts, is_demo=True)


def _demo(file: DemoFile, name: str, settings: FileSettings) -> Hdf5Episode:
    if is_isaac_lab(file, name):
        return isaac_lab_episode(file, name, settings)
    if settings.action and not file.is_robomimic(name):
        return mapped_episode(file.steps(name, settings), Layout())
    return file.describe(name, settings)


def _masks(file: DemoFile) -> dict[str, list[str]]:
    """For each demo, the lists in `mask/` that name it."""
    masks = defaultdict(list)
    group = hdf5.group_at(file.path, file.data.file, _MASKS)
    for mask in hdf5.members(group):
        listed = hdf5.array_at(file.path, group, mask)
        for name in () if listed is None else listed.ravel().tolist():
            demo = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
            masks[demo].append(mask)
    return masks
