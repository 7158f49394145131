"""What a file or a demo says of itself in attributes and in small arrays: an episode's fields."""

from typing import Any

import numpy as np

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding
from robo_assets.formats import hdf5
from robo_assets.formats.json_values import json_value
from robo_assets.sources.hdf5.streams import without_column
from robo_assets.table.success import SUCCESS

GIVE_FPS = "Give `fps` " + under('hdf5.files."GLOB"') + "."
SCENE = "model_file"  # the simulator's whole scene, which replay reads from the file


def attributes(path: AnyPath, node: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """As values that JSON can hold. Damage among them costs the metadata, and not the episode."""
    try:
        with hdf5.decoding(path):
            names = (name for name in node.attrs if name != SCENE)
            return {json_value(name): json_value(node.attrs[name]) for name in names}
    except BadInput as failure:
        findings.append(without_column("its metadata", failure.finding))
        return {}


def episode_metadata(path: AnyPath, group: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """Its attributes, and its `success` where that is stored as a dataset."""
    return _success_dataset(path, group) | attributes(path, group, findings)


def inherited_metadata(path: AnyPath, group: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """The attributes of the groups above an episode's. Only its own `success` counts for it."""
    inherited: dict[str, Any] = {}
    while group.name != "/":
        group = group.parent
        inherited = attributes(path, group, findings) | inherited
    if SUCCESS in inherited:
        inherited[f"file/{SUCCESS}"] = inherited.pop(SUCCESS)
    inherited.pop("total", None)  # robomimic's count of the file's steps is no episode's
    return inherited


def _success_dataset(path: AnyPath, group: hdf5.Node) -> dict[str, Any]:
    """A `success` of one value is the episode's own. One with a row for each step is not."""
    if SUCCESS not in hdf5.members(group):
        return {}
    dataset = hdf5.dataset_at(path, group, SUCCESS)
    if dataset is None or dataset.size != 1:
        return {}
    return {SUCCESS: json_value(np.asarray(dataset[()]).ravel()[0])}
