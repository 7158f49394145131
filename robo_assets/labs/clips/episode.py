"""A folder of PNG frames as an episode: one camera, and no signals."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from natsort import natsorted

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Locator, camera_stream
from robo_assets.labs.clips.numbering import number_frames
from robo_assets.readers.png import PngFiles

CAMERA = "image"


def png_episode(folder: Path, frames: Sequence[str]) -> Episode:
    """`frames` are the files' names, in order."""
    camera = camera_stream(CAMERA, Locator.of(folder, PngFiles(frames)), count=len(frames))
    return Episode(num_steps=len(frames), streams=[camera])


def read_episode(folder: Path, names: Sequence[str]) -> Episode:
    """From names in any order. Those that form no series are shown as a file manager sorts them."""
    try:
        return png_episode(folder, list(chain.from_iterable(number_frames(folder, names).runs)))
    except BadInput:
        return png_episode(folder, natsorted(names))
