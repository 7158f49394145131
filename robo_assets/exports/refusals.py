"""Sets that cannot become a sound dataset in any format."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.sets.index import SetIndex
from robo_assets.sets.weights import is_weighted


def require_no_feedback(index: SetIndex, roots: Iterable[Path]) -> None:
    real_roots = [os.path.realpath(root) for root in roots]
    for dataset, path in {m.dataset: m.episode.paths[0] for m in index.episodes}.items():
        if any(map(Path(os.path.realpath(path)).is_relative_to, real_roots)):
            cause = f"The set takes {dataset}, which is its own export, so it would grow each time."
            remedy = "Move the export, or the link to it, out of raw; or narrow `where`."
            raise BadInput("export_in_own_set", path, cause, remedy)


def require_plain_camera_names(index: SetIndex, *, by_flags: bool) -> None:
    """Each becomes the name of a folder."""
    for camera in index.cameras:
        if set(camera) & set("/\\") or not camera.isprintable():
            cause = f"The camera {camera!r} cannot give its name to a folder."
            how = f"--camera {shlex.quote(f'scene={camera}')}" if by_flags else "`cameras`"
            remedy = f"Give it another name, with {how}."
            raise BadInput("output_name", index.episodes[0].episode.paths[0], cause, remedy)


def require_no_weights(index: SetIndex, root: Path, *, by_flags: bool) -> None:
    if is_weighted(index.episodes):
        cause = "An export cannot hold the set's `weights`, so all its frames would be drawn alike."
        remedy = "To export it all the same, " + (
            "pass --without-weights."
            if by_flags
            else f"add without_weights = true under [sets.{index.name}]."
        )
        remedy += " To draw by them, train on the set in place."
        raise BadInput("weights_not_exported", root, cause, remedy)
