"""The attributes of a demo or of a file, as an episode's metadata."""

from typing import Any

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding
from robo_assets.core.names import printable
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5.streams import without_column

_SCENE = "model_file"  # the simulator's whole scene, which replay reads from the file


def attributes(path: AnyPath, node: hdf5.Node, findings: list[Finding]) -> dict[str, Any]:
    """As values that JSON can hold. Damage among them costs the metadata, and not the episode."""
    try:
        with hdf5.decoding(path):
            names = (name for name in node.attrs if name != _SCENE)
            return {_plain(name): _plain(node.attrs[name]) for name in names}
    except BadInput as failure:
        findings.append(without_column("its metadata", failure.finding))
        return {}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype != np.longdouble:
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return printable(str(value))
