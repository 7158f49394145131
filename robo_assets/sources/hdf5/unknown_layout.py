"""The refusal of a file in no known layout: what it holds, and a config to start from."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.names import counted, some
from robo_assets.core.toml_values import as_toml
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.arrays import arrays_below, holds_vectors
from robo_assets.sources.hdf5.cameras import holds_colour, is_named_as_colour
from robo_assets.sources.hdf5.groups import episode_groups
from robo_assets.sources.hdf5.picture_arrays import may_hold_pictures
from robo_assets.table.mapping import ITS_TABLE
from robo_assets.table.stated import is_clock

_ARRAYS_SHOWN = 60
# Names only suggest. Nothing is read by them until the user has put them in the config.
_ACTION = re.compile(r"action|command|cmd", re.IGNORECASE)
_STATE = re.compile(r"state|qpos|joint", re.IGNORECASE)
_CAMERA = re.compile(r"cam|image|img|rgb|colou?r", re.IGNORECASE)


def first_episode(path: Path, file: hdf5.Node) -> tuple[hdf5.Node, str, int]:
    """Its group, its name if the file has several, and how many there are."""
    folder, episodes = episode_groups(path, file)
    for name in episodes:
        if (first := hdf5.group_at(path, file, f"{folder}/{name}")) is not None:
            return first, name, len(episodes)
    return file, "", 1


def unknown_layout(path: Path, file: hdf5.Node) -> BadInput:
    group, first, count = first_episode(path, file)
    holder = f"It has {counted(count, 'episode')}, and {first}" if first else "It"
    arrays = arrays_below(path, group)
    listed = some([_described(name, array) for name, array in arrays.items()], _ARRAYS_SHOWN)
    cause = f"Its layout is not a known one. {holder} holds {listed or 'no array'}."
    mapping = ", ".join(
        f"{key} = {as_toml(value)}" for key, value in likely_mapping(path, arrays).items()
    )
    remedy = (
        "Move it out of the raw folder, or say what its arrays are. Check and complete this "
        f'line {ITS_TABLE} = {{{mapping}, fps = …, task = "…"}}'
    )
    return BadInput("hdf5_layout_unknown", path, cause, remedy)


def _described(name: str, array: hdf5.Node | None) -> str:
    if array is None:
        return f"{name} (unreadable)"
    kind = "bytes" if array.dtype.kind in "OS" else array.dtype.name
    return f"{name} ({kind} {list(array.shape)})"


def likely_mapping(path: Path, arrays: Mapping[str, hdf5.Node | None]) -> dict[str, Any]:
    """With … for what the user must fill in."""
    pictures = [name for name, array in arrays.items() if _looks_like_camera(path, name, array)]
    vectors = [name for name in arrays if name not in pictures and holds_vectors(arrays[name])]
    vectors = [name for name in vectors if not is_clock(name)]
    action = [name for name in vectors if _ACTION.search(name)]
    state = [name for name in vectors if _STATE.search(name) and name not in action]
    mapping: dict[str, Any] = {"action": action or ["…"], "state": state or ["…"]}
    # `cameras` stands in place of those that are found, so it is given only to add to them.
    if not all(holds_colour(path, arrays[name]) for name in pictures):
        cameras: dict[str, str] = {}
        for name in pictures:
            camera = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[-60:]
            is_free = camera and camera not in cameras
            cameras[camera if is_free else f"{camera}_{len(cameras)}"] = name
        mapping["cameras"] = cameras
    return mapping


def _looks_like_camera(path: Path, name: str, array: hdf5.Node | None) -> bool:
    if array is None or not is_named_as_colour(name):
        return False
    return holds_colour(path, array) or bool(_CAMERA.search(name) and may_hold_pictures(array))
