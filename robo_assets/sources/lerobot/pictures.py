"""Decodes the pictures of one camera of one episode, and looks for black and frozen spells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import xxhash
from av.video.frame import VideoFrame
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.frames import FROZEN_SECONDS, GRID, CameraMonitor
from robo_assets.checks.result import QualityResult
from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.parquet import iter_images
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import whole_video
from robo_assets.sources.lerobot.check_records import Examined

_SAMPLES = 4

Numbered = Iterable[tuple[int, VideoFrame]]


class PictureCheck:
    """Decodes nothing that `earlier` has a result for."""

    def __init__(
        self, reader: EpisodeReader, earlier: Mapping[str, Examined], *, every_frame: bool
    ) -> None:
        self._reader, self._earlier, self._every_frame = reader, earlier, every_frame
        self._converter = RgbConverter()

    def of_video(
        self, path: Path, content_hash: str, frames: range, keyframes: Sequence[int], fps: float
    ) -> Examined:
        """`keyframes` are those among `frames`."""
        camera = whole_video(path)
        early = min(frames.start + round(FROZEN_SECONDS * fps), frames[-1])
        samples = [keyframes[at] for at in _spread(len(keyframes))]
        samples = samples if len(samples) > 1 else [frames.start, early]
        held: dict[int, VideoFrame] = {}

        def decoded(positions: Iterable[int]) -> Numbered:
            for at in positions:
                frame = held.get(at) or self._reader.videos.stored_frame(camera, at)
                if at in samples or at == frames[-1]:
                    held[at] = frame
                yield at - frames.start, frame

        def examine() -> tuple[CameraMonitor, str]:
            whole, sampled = CameraMonitor(path, fps=fps), CameraMonitor(path, fps=fps)
            self._watch(whole, decoded(frames if self._every_frame else ()))
            identity = self._watch(sampled, decoded(samples), identify=True)
            is_still = sampled.assess().facts.get("frozen_share")
            # An arm often waits at the start, so the end tells more.
            if len(keyframes) < 2 and is_still and early < frames[-1]:
                sampled = CameraMonitor(path, fps=fps)
                identity = self._watch(sampled, decoded([frames.start, frames[-1]]), identify=True)
            return whole if self._every_frame else sampled, identity

        return self._once((content_hash, len(frames), round(fps, 3)), examine)

    def of_images(
        self, path: Path, content_hash: str, rows: range, feature: str, fps: float
    ) -> Examined:
        """For a camera whose pictures are in these rows of the data file."""

        def decoded(numbers: Sequence[int]) -> Numbered:
            for number, cell in enumerate(iter_images(path, feature, rows.start, rows.stop)):
                if number in numbers:
                    yield number, decode_image(path, cell, f"Frame {number:,} of {feature}")

        def examine() -> tuple[CameraMonitor, str]:
            monitor = CameraMonitor(path, fps=fps, camera=feature)
            identity = self._watch(monitor, decoded(_spread(len(rows))), identify=True)
            if self._every_frame:
                monitor = CameraMonitor(path, fps=fps, camera=feature)
                self._watch(monitor, decoded(range(len(rows))))
            return monitor, identity

        return self._once((content_hash, feature, round(fps, 3)), examine)

    def _once(self, content: object, examine: Callable[[], tuple[CameraMonitor, str]]) -> Examined:
        key = digest(content, self._every_frame)
        if known := self._earlier.get(key):
            return known
        monitor, identity = examine()
        quality, spells = monitor.assess(), monitor.frozen_spells()
        others = [one for one in quality.findings if one.rule != "frozen_camera"]
        return Examined(
            key,
            identity,
            dict(quality.facts),
            [replace(finding, path="") for finding in others],
            [(spell.first, spell.last, replace(finding, path="")) for spell, finding in spells],
        )

    def _watch(self, monitor: CameraMonitor, pictures: Numbered, *, identify: bool = False) -> str:
        """To `identify` them is to hash them, so that their episode is known in any file."""
        hasher = xxhash.xxh3_128()
        for number, frame in pictures:
            # Each keyframe encodes a frozen picture afresh; averaging takes that noise out.
            monitor.see(self._converter.thumbnail(frame, GRID, GRID), number)
            if identify:  # decoders agree to the bit on any machine; scalers do not
                plane = frame.planes[0]
                lines = np.ndarray((plane.height, plane.line_size), np.uint8, memoryview(plane))
                hasher.update(lines[:, : plane.width].tobytes())
        return hasher.hexdigest()


def quality_of(examined: Examined, path: Path) -> QualityResult:
    findings = [replace(finding, path=str(path)) for finding in examined.findings]
    return QualityResult(examined.facts, findings)


def frozen_in_motion(
    examined: Examined, path: Path, shown: NDArray[np.int64], moving: range | None, fps: float
) -> list[Finding]:
    """The longest spell, unless the robot was waiting to start or had finished.

    `shown` is the frame of each row, and `moving` the rows from its first motion to its last.
    """
    start, end = (shown[min(row, len(shown) - 1)] for row in _ends(moving, len(shown)))
    least = min(FROZEN_SECONDS * fps / 2, end - start)
    spells = (one for one in examined.frozen if min(one[1], end) - max(one[0], start) >= least)
    return [replace(finding, path=str(path)) for _, _, finding in islice(spells, 1)]


def _ends(moving: range | None, rows: int) -> tuple[int, int]:
    return (moving[0], moving[-1]) if moving else (0, rows - 1)


def _spread(count: int) -> list[int]:
    return [round(at) for at in np.linspace(0, count - 1, min(count, _SAMPLES))]
