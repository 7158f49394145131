"""The work on one episode, which runs in a worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.limits import MAX_PNG_PIXELS
from robo_assets.core.plan import JobResult
from robo_assets.episode.record import PictureFormat, episode_facts
from robo_assets.formats.png.chunks import Header, read_header

_ROUNDED_SHAPE = 0.02  # 854 x 480 and 1280 x 720 are one shape


@dataclass(frozen=True)
class ExtractClips:
    """Writes clip i to the file named i. Its data is the episode's facts."""

    episode: Path
    frames: Sequence[str]  # file names, in order
    starts: Sequence[int]
    num_frames: int
    size: int

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        import numpy as np

        from robo_assets.checks.check import EpisodeData, WatchedCamera
        from robo_assets.checks.runner import Monitors, run_checks
        from robo_assets.formats.pt.tensors import write_pt
        from robo_assets.labs.clips.episode import png_episode
        from robo_assets.labs.clips.resizing import resize_into
        from robo_assets.readers.base import eight_bits
        from robo_assets.readers.episode_reader import EpisodeReader

        # All headers are read, so that the seed does not decide whether a bad file is noticed.
        paths = [self.episode / name for name in self.frames]
        headers = [read_header(path, max_pixels=MAX_PNG_PIXELS) for path in paths]
        _require_one_shape(paths, headers)
        episode, reader = png_episode(self.episode, self.frames), EpisodeReader()
        [camera] = episode.cameras
        monitors = Monitors()
        clip = np.empty((3, self.num_frames, self.size, self.size), np.float32)
        decoded_until = 0
        for start, number in sorted((start, i) for i, start in enumerate(self.starts)):
            shared = max(0, decoded_until - start)  # frames that the last clip ended with
            for planes in clip:
                planes[:shared] = planes[self.num_frames - shared :]
            decoded_until = start + self.num_frames
            for position in range(start + shared, decoded_until):
                rgb = reader.of(camera).pixels(camera, position)
                monitors.see(eight_bits(rgb), position)
                resize_into(rgb, clip[:, position - start])
            write_pt(folder / str(number), clip[None])
        watched = WatchedCamera(
            name=camera.name, path=self.episode, fps=monitors.fps, summaries=monitors.summaries()
        )
        quality = run_checks(EpisodeData(episode), [watched])
        picture = PictureFormat(headers[0].width, headers[0].height, "png")
        facts = episode_facts(episode, picture) | quality.facts
        return JobResult(facts, [*_size_change(paths, headers), *quality.findings])


def _require_one_shape(paths: Sequence[Path], headers: Sequence[Header]) -> None:
    """Each frame is stretched to the square, so a clip would jump where the shape changes."""
    first = headers[0]
    for path, header in zip(paths, headers, strict=True):
        widths = header.width * first.height, first.width * header.height  # at one height
        if not math.isclose(*widths, rel_tol=_ROUNDED_SHAPE):
            raise BadInput(
                "frame_size_changes",
                path,
                f"It has {header.width} x {header.height} pixels, but the first frame has "
                f"{first.width} x {first.height}, which is another shape.",
                "Move away the pictures that are not this camera's, or exclude the episode.",
            )


def _size_change(paths: Sequence[Path], headers: Sequence[Header]) -> list[Finding]:
    sizes = [f"{header.width} x {header.height}" for header in headers]
    changes = [i for i, size in enumerate(sizes) if size != sizes[0]]
    return [
        warning(
            "frame_size_changes",
            paths[i],
            f"It has {sizes[i]} pixels, but the first frame has {sizes[0]}; {len(changes):,} of "
            f"the {len(sizes):,} frames differ. Each is resized on its own.",
            "Check that they come from one camera, or exclude the episode.",
        )
        for i in changes[:1]
    ]
