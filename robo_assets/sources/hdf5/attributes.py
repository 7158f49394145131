"""What a demo or a file says of itself: an episode's metadata, and its rate."""

from contextlib import suppress
from typing import Any

import numpy as np

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding
from robo_assets.core.limits import RATES, is_rate
from robo_assets.formats import hdf5
from robo_assets.formats.json_values import json_value
from robo_assets.sources.hdf5.streams import without_column
from robo_assets.table.success import SUCCESS

GIVE_FPS = "Give `fps` " + under('hdf5.files."GLOB"') + "."

_SCENE = "model_file"  # the simulator's whole scene, which replay reads from the file


def attributes(path: AnyPath, node: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """As values that JSON can hold. Damage among them costs the metadata, and not the episode."""
    try:
        with hdf5.decoding(path):
            names = (name for name in node.attrs if name != _SCENE)
            return {json_value(name): json_value(node.attrs[name]) for name in names}
    except BadInput as failure:
        findings.append(without_column("its metadata", failure.finding))
        return {}


def episode_metadata(path: AnyPath, group: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """Its attributes, and its `success` where that is stored as a dataset."""
    return success_dataset(path, group) | attributes(path, group, findings)


def success_dataset(path: AnyPath, group: hdf5.Node) -> dict[str, Any]:
    """A `success` of one value is the episode's own. One with a row for each step is not."""
    if SUCCESS not in hdf5.members(group):
        return {}
    dataset = hdf5.dataset_at(path, group, SUCCESS)
    if dataset is None or dataset.size != 1:
        return {}
    return {SUCCESS: json_value(np.asarray(dataset[()]).ravel()[0])}


def stated_rate(path: AnyPath, node: hdf5.Node) -> float | None:
    """Its attribute `fps`, if it has one."""
    if (stated := node.attrs.get("fps")) is None:
        return None
    with suppress(TypeError, ValueError):
        if is_rate(rate := float(np.asarray(stated).item())):
            return rate
    cause = f"Its attribute `fps` is {stated!s:.40}, not a rate {RATES}."
    raise BadInput("hdf5_rate", path, cause, GIVE_FPS)
