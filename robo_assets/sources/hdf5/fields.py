"""An episode's fields: its own, and those that it inherits from its file."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

import h5py

from robo_assets.core.errors import BadInput
from robo_assets.episode import left_out
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.arrays import nodes_below
from robo_assets.sources.hdf5.attributes import (
    SCENE,
    attributes,
    has_scene,
    is_success_name,
    own_success_flags,
    success_flags,
    with_success,
)
from robo_assets.sources.hdf5.further import as_field
from robo_assets.sources.hdf5.groups import episode_groups, metadata_groups
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.streams import Steps, without_column
from robo_assets.table.success import SUCCESS, as_flag

_OF_THE_FILE = "file/"  # starts the name of an inherited field that is not true of the episode


def episode_fields(steps: Steps, layout: Layout, small: Mapping[str, Any]) -> ChainMap[str, Any]:
    """Its `maps` are the episode's own fields, and then those of each group further up.

    An attribute of an array or of a group is named by its path, as `obs/qpos/unit`.
    """
    fields = ChainMap(_not_ignored(steps, _own(steps, layout, small)))
    for inherited in (*_inherited(steps), layout.file_metadata):
        level = {}
        for name, value in _not_ignored(steps, inherited).items():
            is_outranked = is_success_name(name) or fields.get(name, value) != value
            level[_OF_THE_FILE + name if is_outranked else name] = value
        fields.maps.append(_not_ignored(steps, level))
    return fields


def _not_ignored(steps: Steps, fields: Mapping[str, Any]) -> dict[str, Any]:
    """A failed episode stays failed, whatever is ignored."""
    ignored = [name for name in fields if steps.settings.ignores(name) and name != SUCCESS]
    steps.leave_out(ignored, left_out.IGNORED)
    return {name: value for name, value in fields.items() if name not in ignored}


def _own(steps: Steps, layout: Layout, small: Mapping[str, Any]) -> dict[str, Any]:
    path, group = steps.path, steps.group
    fields = dict(layout.metadata)
    for name, node in steps.nodes.items():
        if node is not None and not steps.settings.ignores(name):
            fields |= _attributes(steps, node, f"{name}/")
    fields |= {**small, **_attributes(steps, group, "")}
    flags = own_success_flags(path, group) + _flags_of_only_episode(steps)
    if as_flag(layout.metadata.get(SUCCESS)) is False:
        flags.append(False)
    return with_success(fields, flags)


def _flags_of_only_episode(steps: Steps) -> list[bool]:
    """A `metadata` group speaks of an episode beside it only if the file has no other."""
    flags: list[bool] = []
    for above in _groups_above(steps.group):
        flags += success_flags(steps.path, metadata_groups(steps.path, above).values())
    return flags if flags and len(episode_groups(steps.path, steps.group.file)[1]) == 1 else []


def _groups_above(group: hdf5.Node) -> Iterator[hdf5.Node]:
    while group.name != "/":
        group = group.parent
        yield group


def _inherited(steps: Steps) -> Iterator[dict[str, Any]]:
    for group in _groups_above(steps.group):
        fields = _attributes(steps, group, "")
        holds_demos = group.name == "/data" and steps.prefix.startswith("data/demo_")
        if holds_demos and isinstance(fields.get("total"), int):
            del fields["total"]  # robomimic's count of the file's steps is no episode's
        for name, described in metadata_groups(steps.path, group).items():
            try:
                with hdf5.decoding(steps.path):
                    fields |= _metadata_group(steps, name, described)
            except BadInput as failure:
                steps.findings.append(without_column(described.name, failure.finding))
                steps.leave_out([described.name], left_out.DAMAGED)
        yield fields


def _metadata_group(steps: Steps, folder: str, group: hdf5.Node) -> dict[str, Any]:
    """Its attributes and its small arrays, at any depth."""
    fields = _attributes(steps, group, f"{folder}/")
    for key, node in nodes_below(steps.path, group).items():
        name, place = f"{folder}/{key}", f"{group.name}/{key}"
        if steps.settings.ignores(name):
            steps.leave_out([place], left_out.IGNORED)
        elif node is None:
            steps.leave_out([place], left_out.UNREADABLE)
        else:
            fields |= _attributes(steps, node, f"{name}/")
            if not isinstance(node, h5py.Group):
                fields |= as_field(steps.path, name, node)
                if name not in fields:
                    steps.leave_out([place], left_out.OUTSIDE_EPISODES)
    return fields


def _attributes(steps: Steps, node: hdf5.Node, prefix: str) -> dict[str, Any]:
    if has_scene(steps.path, node):
        steps.leave_out([prefix + SCENE], left_out.SCENE)
    own = attributes(steps.path, node, steps.findings)
    return {f"{prefix}{name}": value for name, value in own.items()}
