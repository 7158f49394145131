"""The units of a Zarr export: the rows of some episodes, and one camera of one episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from robo_assets.core.findings import Finding
from robo_assets.core.plan import JobResult
from robo_assets.exports.clock import clock_distance
from robo_assets.exports.named_arrays import by_signal
from robo_assets.exports.steps import Columns, Pictures, Signals
from robo_assets.exports.zarr.chunks import ChunkedArray
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.values import converted
from robo_assets.sets.index import Feature

ROWS = "rows"


@dataclass(frozen=True)
class WriteRows:
    """They are cut into chunks later, once each episode's place is known.

    Its data is each episode's worst distance from an even clock.
    """

    signals: Signals
    features: Mapping[str, Feature]

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        episodes, distances = [], []
        for columns, seconds in self.signals.read():
            signals = by_signal(self.features, columns, self.signals.fps)
            episodes.append(
                {
                    name: values.ravel().tolist() if values.dtype == object else values.tobytes()
                    for name, values in signals.items()
                }
            )
            distances.append(clock_distance(seconds, self.signals.fps))
        (folder / ROWS).write_bytes(msgspec.msgpack.encode(episodes))
        return JobResult(distances)


def read_rows(path: Path, features: Mapping[str, Feature]) -> Iterator[Columns]:
    """Of each episode that `WriteRows` has written, by signal."""
    for stored in msgspec.msgpack.decode(path.read_bytes()):
        yield {
            name: (
                np.array(stored[name], object)
                if feature.dtype == "string"
                else np.frombuffer(stored[name], feature.dtype)
            ).reshape(-1, feature.dim)
            for name, feature in features.items()
        }


@dataclass(frozen=True)
class WritePictures:
    """A chunk for each picture, named by its step, so that it can take any place in the array."""

    pictures: Pictures
    array: ChunkedArray
    depth: DepthFormat | None

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        recorded, findings = self.pictures.camera.depth, list[Finding]()
        size = self.array.row_shape[0], self.array.row_shape[1]
        with self.pictures.read(size, findings) as pictures:
            for step, picture in enumerate(pictures):
                if recorded and self.depth:
                    picture = converted(picture, recorded.unit, self.depth)
                (folder / str(step)).write_bytes(self.array.encode(picture[None]))
        return JobResult(findings=findings)
