"""First frames of a few episodes, to show what a dataset or a training set holds."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from robo_assets.core.manifest import Manifest
from robo_assets.core.names import split_key
from robo_assets.core.recipe import Scope
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.parquet import iter_images
from robo_assets.formats.so100_index import CAMERAS, INDEX_FILE, Index
from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.settings.so100 import So100Settings
from robo_assets.sources.lerobot.table import READING, Reading, read_table

T = TypeVar("T")

_EPISODES = 3


def dataset_pictures(scope: Scope[So100Settings], manifest: Manifest) -> list[NDArray[np.uint8]]:
    dataset = scope.raw / split_key(manifest.partition_key)[1]
    usable = [one for one in read_table(scope.home, manifest)[READING].to_pylist() if one]
    return [
        _picture(dataset / camera.file.path, camera.feature, camera.first, camera.clock)
        for reading in msgspec.convert(_some(usable), list[Reading])
        for camera in reading.cameras[:2]
    ]


def set_pictures(scope: Scope[So100Settings], manifest: Manifest) -> list[NDArray[np.uint8]]:
    if not manifest.files:
        return []
    path = scope.home.absolute(manifest.fingerprint.folder) / INDEX_FILE
    index = msgspec.json.decode(path.read_bytes(), type=Index)
    pictures = []
    for episode in _some(index.episodes):
        for key, footage in zip(CAMERAS, episode.footage, strict=True):
            file, feature = index.files[footage.file], index.datasets[episode.dataset].cameras[key]
            pictures.append(_picture(scope.raw / file.path, feature, footage.first, file.clock))
    return pictures


def _some(items: Sequence[T]) -> list[T]:
    return [
        items[at] for at in sorted({len(items) * n // _EPISODES for n in range(_EPISODES)}) if items
    ]


def _picture(
    path: Path, feature: str, position: int, clock: tuple[float, float] | None
) -> NDArray[np.uint8]:
    if path.suffix == ".parquet":
        [cell] = iter_images(path, feature, position, position + 1)
        frame = decode_image(path, cell)
    else:
        seconds = clock[0] + position * clock[1] if clock else probe(path).seconds[position]
        with closing(VideoSeeker()) as seeker:
            frame = seeker.frame_at(str(path), seconds, tolerance_seconds=1)
    return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
