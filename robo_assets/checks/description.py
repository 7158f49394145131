"""Holds an episode's files to what its source has said of them. A fault raises BadInput."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream

_COPY_AGAIN = "Copy the file again, or exclude the episode."


def require_every_step(episode: Episode, values: Mapping[str, NDArray[Any]]) -> None:
    """Each signal has a row for each step, and those of the state and the action are finite."""
    for name, rows in values.items():
        signal = episode.signals[name]
        if not len(rows) or len(rows) < (episode.num_steps or 0):
            cause = f"It has {counted(len(rows), 'row')} of {name}"
            if episode.num_steps:
                cause += f", and the episode has {counted(episode.num_steps, 'step')}"
            raise BadInput("signal_lengths_differ", signal.path, f"{cause}.", _COPY_AGAIN)
        if name in (STATE, ACTION):
            require_finite(signal, rows)


def require_finite(signal: Stream, rows: NDArray[Any]) -> None:
    is_bad = ~np.isfinite(rows)
    if is_bad.any():
        cause = (
            f"Its {signal.name} holds {counted(int(is_bad.sum()), 'value')} of NaN or infinity, "
            f"first at step {is_bad.any(axis=1).argmax():,}."
        )
        raise BadInput("not_finite", signal.path, cause, "Mend or exclude it.")


def spare_frames(camera: Stream, last_position: int, num_frames: int) -> list[Finding]:
    """Warns of frames after the last step's. `num_frames` counts those of the camera's file."""
    cause = f"It has {counted(num_frames, 'frame')}, and the last step shows frame {last_position}."
    if last_position >= num_frames:
        raise BadInput("frames_mismatch", camera.path, cause, _COPY_AGAIN)
    # A source that lists positions, or a range of the file, has matched the frames itself.
    is_matched = camera.positions is not None or camera.own_frames is not None
    if is_matched or last_position == num_frames - 1:
        return []
    remedy = "If the camera ran at another rate than the steps, exclude the episode."
    return [warning("signal_lengths_differ", camera.path, cause, remedy)]
