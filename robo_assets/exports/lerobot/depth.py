"""The unit of one depth map of one episode, as exact pictures for the rows.

lerobot's depth video turns "no reading" into its nearest distance, and clips at its farthest. So
depth stays a video only where it already is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.plan import JobResult
from robo_assets.exports.lerobot.videos import depth_measures, spread_samples
from robo_assets.exports.steps import Pictures
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.images import encode_depth
from robo_assets.formats.depth.values import converted
from robo_assets.formats.video.encoding import SMALLEST_SIDE
from robo_assets.sets.index import SetIndex
from robo_assets.sets.letterbox import placement

IMAGES = "images"
_SCHEMA = pa.schema([("bytes", pa.binary())])


def depth_as_images(index: SetIndex, version: str) -> dict[str, DepthFormat]:
    """The depth maps that cannot be videos, each with the form of its pictures."""
    forms = {}
    for place, (camera, size) in enumerate(index.cameras.items()):
        if not (depth := index.depth.get(camera)):
            continue
        sizes = {member.episode.cameras[place].size or size for member in index.episodes}
        # Bars would be filled in, as holes are.
        fills_frame = all(placement(own, size)[2:] == size for own in sizes)
        is_large_enough = min(size) >= SMALLEST_SIDE["hevc"]
        if version == "v2.1":  # its reader knows no depth video, and takes 16 bits as signed
            forms[camera] = DepthFormat("float32", depth.unit)
        elif not (depth.quantization and fills_frame and is_large_enough):
            forms[camera] = replace(depth, quantization=None)
    return forms


class ExportedImages(Struct, frozen=True):
    format: DepthFormat
    colours: dict[str, list[float]]  # as of a video, with one channel
    sampled: int


@dataclass(frozen=True)
class StoredImages:
    path: Path
    images: ExportedImages

    def column(self) -> pa.ChunkedArray:
        """As the `datasets` library stores a picture."""
        with pa.OSFile(str(self.path)) as file:
            parts = [batch["bytes"] for batch in pa.ipc.open_stream(file)]
        return pa.chunked_array(
            pa.StructArray.from_arrays([part, pa.nulls(len(part), pa.string())], ["bytes", "path"])
            for part in parts
        )


@dataclass(frozen=True)
class WriteDepthImages:
    pictures: Pictures
    size: tuple[int, int]
    format: DepthFormat

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        recorded, sampled = self.pictures.camera.depth, []
        sampled_rows = spread_samples(range(len(self.pictures.steps)))
        with (
            self.pictures.read(self.size, []) as depths,
            open(folder / IMAGES, "wb") as file,
            pa.ipc.new_stream(file, _SCHEMA) as writer,
        ):
            for row, own in enumerate(depths):
                depth = converted(own, recorded.unit if recorded else None, self.format)
                writer.write_batch(pa.record_batch([[encode_depth(depth)]], _SCHEMA))
                if row in sampled_rows:
                    sampled.append(np.array(depth))
        return JobResult(ExportedImages(self.format, depth_measures(sampled), len(sampled)))
