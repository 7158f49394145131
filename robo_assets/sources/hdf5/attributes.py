"""The attributes of a demo or of a file, as an episode's metadata."""

from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding
from robo_assets.formats import hdf5
from robo_assets.formats.json_values import json_value
from robo_assets.sources.hdf5.streams import without_column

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
