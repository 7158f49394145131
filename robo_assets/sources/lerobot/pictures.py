"""Decodes the pictures of one camera of one episode, and looks for black and frozen spells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xxhash
from av.video.frame import VideoFrame
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.episodes.quality.frames import FROZEN_SECONDS, GRID, CameraMonitor
from robo_assets.episodes.quality.result import QualityResult
from robo_assets.episodes.reader import EpisodeReader
from robo_assets.episodes.record import VideoTrack
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.parquet import iter_images
from robo_assets.formats.video.colours import RgbConverter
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
        track = VideoTrack(camera="", path=str(path))
        early = min(frames.start + round(FROZEN_SECONDS * fps), frames[-1])
        samples = [keyframes[at] for at in _spread(len(keyframes))]
        samples = samples if len(samples) > 1 else [frames.start, early]
        held: dict[int, VideoFrame] = {}

        def decoded(positions: Iterable[int]) -> Numbered:
            for at in positions:
                frame = held.get(at) or self._reader.videos.frame(track, at)
                if at in samples or at == frames[-1]:
                    held[at] = frame
                yield at - frames.start, frame

        def examine() -> tuple[QualityResult, str]:
            whole = None
            if self._every_frame:
                whole = self._watch_all(CameraMonitor(path, fps=fps), decoded(frames))
            sampled, identity = self._watch_few(CameraMonitor(path, fps=fps), decoded(samples))
            # An arm often waits at the start, so the end tells more.
            if len(keyframes) < 2 and sampled.facts.get("frozen_share") and early < frames[-1]:
                ends = decoded([frames.start, frames[-1]])
                sampled, identity = self._watch_few(CameraMonitor(path, fps=fps), ends)
            return whole or sampled, identity

        return self._once((content_hash, len(frames), round(fps, 3)), examine)

    def of_images(
        self, path: Path, content_hash: str, rows: range, feature: str, fps: float
    ) -> Examined:
        """For a camera whose pictures are in these rows of the data file."""

        def decoded(numbers: Sequence[int]) -> Numbered:
            for number, cell in enumerate(iter_images(path, feature, rows.start, rows.stop)):
                if number in numbers:
                    yield number, decode_image(path, cell, f"Frame {number:,} of {feature}")

        def examine() -> tuple[QualityResult, str]:
            monitor = CameraMonitor(path, fps=fps, camera=feature)
            quality, identity = self._watch_few(monitor, decoded(_spread(len(rows))))
            if self._every_frame:
                monitor = CameraMonitor(path, fps=fps, camera=feature)
                quality = self._watch_all(monitor, decoded(range(len(rows))))
            return quality, identity

        return self._once((content_hash, feature, round(fps, 3)), examine)

    def _once(self, content: object, examine: Callable[[], tuple[QualityResult, str]]) -> Examined:
        key = digest(content, self._every_frame)
        if known := self._earlier.get(key):
            return known
        quality, identity = examine()
        findings = [replace(finding, path="") for finding in quality.findings]
        return Examined(key, identity, dict(quality.facts), findings)

    def _watch_all(self, monitor: CameraMonitor, pictures: Numbered) -> QualityResult:
        for number, frame in pictures:
            monitor.see(self._converter.grid(frame, GRID, GRID), number)
        return monitor.assess()

    def _watch_few(self, monitor: CameraMonitor, pictures: Numbered) -> tuple[QualityResult, str]:
        """Also gives the hash of these pictures, by which an episode is known in any file."""
        hasher = xxhash.xxh3_128()
        for number, frame in pictures:
            # Each keyframe encodes a frozen picture afresh; averaging takes that noise out.
            monitor.see(self._converter.thumbnail(frame, GRID, GRID), number)
            # Decoders agree to the bit on any machine; scalers do not.
            plane = frame.planes[0]
            lines = np.ndarray((plane.height, plane.line_size), np.uint8, memoryview(plane))
            hasher.update(lines[:, : plane.width].tobytes())
        return monitor.assess(), hasher.hexdigest()


def quality_of(examined: Examined, path: Path) -> QualityResult:
    findings = [replace(finding, path=str(path)) for finding in examined.findings]
    return QualityResult(examined.facts, findings)


def _spread(count: int) -> list[int]:
    return [round(at) for at in np.linspace(0, count - 1, min(count, _SAMPLES))]
