"""What a file or a demo says of itself in attributes and in small arrays: an episode's fields."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding
from robo_assets.formats import hdf5
from robo_assets.formats.json_values import json_value
from robo_assets.sources.hdf5.groups import metadata_groups
from robo_assets.sources.hdf5.streams import without_column
from robo_assets.table.success import SUCCESS, as_flag

GIVE_FPS = "Give `fps` " + under('hdf5.files."GLOB"') + "."
SCENE = "model_file"  # the simulator's whole scene, which replay reads from the file
_SUCCESS_NAME = re.compile(
    r"((is|was|episode|task)[ _-]?)?(success(ful)?|succeeded)", re.IGNORECASE
)


def attributes(path: AnyPath, node: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """As values that JSON can hold. Damage among them costs the metadata, and not the episode."""
    try:
        with hdf5.decoding(path):
            names = (name for name in node.attrs if name != SCENE or not has_scene(path, node))
            return {json_value(name): json_value(node.attrs[name]) for name in names}
    except BadInput as failure:
        findings.append(without_column("its metadata", failure.finding))
        return {}


def has_scene(path: AnyPath, node: hdf5.Node) -> bool:
    """Whether its `model_file` is robosuite's XML. Elsewhere that may name a policy's weights."""
    with suppress(BadInput), hdf5.decoding(path):
        value = node.attrs.get(SCENE)
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        return isinstance(text, str) and text.lstrip().startswith("<")
    return False


def episode_metadata(path: AnyPath, group: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """Its attributes, and its `success` however that is stored."""
    return with_success(attributes(path, group, findings), own_success_flags(path, group))


def own_success_flags(path: AnyPath, group: hdf5.Node) -> list[bool]:
    return list(success_flags(path, [group, *metadata_groups(path, group).values()]))


def with_success(fields: dict[str, Any], flags: Iterable[bool]) -> dict[str, Any]:
    """An episode has failed if any of its flags says so."""
    stated = as_flag(fields.get(SUCCESS))
    known = [flag for flag in (stated, *flags) if flag is not None]
    if not known:
        return fields
    is_outranked = SUCCESS in fields and stated != all(known)
    outranked = {f"source.{SUCCESS}": fields[SUCCESS]} if is_outranked else {}
    return fields | outranked | {SUCCESS: all(known)}


def is_success_name(name: str) -> bool:
    return bool(_SUCCESS_NAME.fullmatch(name.rpartition("/")[2]))


def success_flags(path: AnyPath, groups: Iterable[hdf5.Node]) -> Iterator[bool]:
    """Of their attributes and their arrays of one value, and not of those with a row a step."""
    for group in groups:
        values = [
            value for name, value in attributes(path, group, []).items() if is_success_name(name)
        ]
        for name in filter(is_success_name, hdf5.members(group)):
            dataset = hdf5.dataset_at(path, group, name)
            if dataset is not None and dataset.size == 1:
                values.append(json_value(np.asarray(dataset[()]).ravel()[0]))
        yield from (flag for flag in map(as_flag, values) if flag is not None)
