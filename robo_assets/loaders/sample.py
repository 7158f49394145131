"""One training sample: what it holds, and how it is made of an episode's rows and pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from robo_assets.core.errors import RoboAssetsError
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.lerobot.keys import LANGUAGE, NO_LANGUAGE
from robo_assets.loaders.readers import Reader, Rows
from robo_assets.sets.contents import Entry
from robo_assets.sets.transforms.subtraction import relative_actions

Sample = dict[str, Any]


class SampleError(RoboAssetsError, RuntimeError):
    """A sample cannot be read. The message names its episode, its frame and the file."""


@dataclass(frozen=True)
class SampleLayout:
    """The keys of a sample, and the frames that they show relative to the sample's own."""

    camera_keys: Sequence[str]
    column_keys: Mapping[str, str]  # by signal, for all signals but the action
    tensor_shapes: Mapping[str, tuple[int, ...]]  # by signal, of those with several axes
    action_offsets: NDArray[np.int64]
    observation_offsets: NDArray[np.int64]
    has_history: bool  # whether each observation has a first axis, along its offsets

    def observations(self, reader: Reader, entry: Entry, rows: Rows, frame: int) -> Sample:
        """The pictures, and the columns whose keys start with `observation.`."""
        frames, is_pad = _within_episode(frame + self.observation_offsets, entry)
        pictures = reader.pictures(entry, frames.tolist())
        observations: Sample = dict(zip(self.camera_keys, pictures, strict=True))
        for name, key in self.column_keys.items():
            if _is_observation(key):
                observations[key] = self._column(name, rows, frames)
        if not self.has_history:
            return {key: history[0] for key, history in observations.items()}
        # Each key has a mask of its own, in case a trainer changes one in place.
        masks = {f"{key}_is_pad": torch.from_numpy(is_pad.copy()) for key in observations}
        return observations | masks

    def further_columns(self, rows: Rows, frame: int) -> Sample:
        """The columns that are neither observations nor the action, such as a reward."""
        return {
            key: self._column(name, rows, [frame])[0]
            for name, key in self.column_keys.items()
            if not _is_observation(key)
        }

    def _column(self, name: str, rows: Rows, frames: Any) -> torch.Tensor | list[Any]:
        if name in LANGUAGE and name not in rows:
            return [NO_LANGUAGE] * len(frames)
        values, shape = rows[name][frames], self.tensor_shapes.get(name)
        return _values(values.reshape(-1, *shape) if shape else values)

    def actions(self, entry: Entry, rows: Rows, frame: int) -> Sample:
        frames, is_pad = _within_episode(frame + self.action_offsets, entry)
        action, chunk = entry.episode.signals[ACTION], rows[ACTION][frames]
        if action.relative_to:
            chunk = relative_actions(action, chunk, rows[STATE][[frame]])
        return {
            ACTION: torch.from_numpy(chunk),
            f"{ACTION}_is_pad": torch.from_numpy(is_pad),
        }


def _within_episode(
    wanted: NDArray[np.int64], entry: Entry
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Pads with the episode's first or last frame. Returns the frames, and which are padding."""
    frames = wanted.clip(0, entry.member.num_steps - 1)
    return frames, frames != wanted


def _is_observation(key: str) -> bool:
    return key.startswith("observation.")


def _values(rows: NDArray[Any]) -> torch.Tensor | list[Any]:
    """Numbers become a tensor and texts a list. A blank text is "", since None does not collate."""
    if rows.dtype != object:
        return torch.from_numpy(rows)
    texts = [[text or "" for text in row] for row in rows]
    return [row[0] if len(row) == 1 else row for row in texts]
