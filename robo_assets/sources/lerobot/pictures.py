"""Decodes the pictures of one camera of one episode, and shows them to the checks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xxhash
from av.video.frame import VideoFrame

from robo_assets.checks.registry import checks_version, picture_checks
from robo_assets.checks.runner import Monitors
from robo_assets.checks.thumbnails import THUMBNAIL_SIDE, is_black, is_copy, thumbnail_of
from robo_assets.core.digest import digest
from robo_assets.formats.lerobot.images import decode_image
from robo_assets.formats.parquet import iter_images
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import whole_video
from robo_assets.sources.lerobot.check_records import Examined

# The hash of a few frames is part of an episode's content hash, so their choice must not change.
_SAMPLES = 4
_EARLY_SECONDS = 2.0  # where the second sample lies, in a video without a second keyframe


class PictureCheck:
    """Decodes nothing that `earlier` has a result for."""

    def __init__(
        self, reader: EpisodeReader, earlier: Mapping[str, Examined], *, every_frame: bool
    ) -> None:
        self._reader, self._earlier, self._every_frame = reader, earlier, every_frame
        self._converter = RgbConverter()
        self._version = checks_version(picture_checks())

    def of_video(
        self, path: Path, content_hash: str, frames: range, keyframes: Sequence[int], fps: float
    ) -> Examined:
        """`keyframes` are those among `frames`."""
        camera = whole_video(path)
        early = min(frames.start + round(_EARLY_SECONDS * fps), frames[-1])
        samples = [keyframes[at] for at in _spread(len(keyframes))]
        samples = samples if len(samples) > 1 else [frames.start, early]
        held: dict[int, VideoFrame] = {}

        def decoded(at: int) -> VideoFrame:
            frame = held.get(at) or self._reader.videos.stored_frame(camera, at)
            if at in samples or at == frames[-1]:
                held[at] = frame
            return frame

        def examine(monitors: Monitors) -> list[VideoFrame]:
            if self._every_frame:
                for at in frames:
                    monitors.see(self._reduced(decoded(at)), at - frames.start)
            chosen = samples
            # An arm often waits at the start, so the end tells more.
            has_later_frames = len(keyframes) < 2 and frames.start < early < frames[-1]
            if has_later_frames and self._is_still(decoded(frames.start), decoded(early)):
                chosen = [frames.start, frames[-1]]
            if not self._every_frame:
                for at in chosen:
                    monitors.see(self._reduced(decoded(at)), at - frames.start)
            return [decoded(at) for at in chosen]

        return self._once((content_hash, len(frames)), fps, examine)

    def of_images(
        self, path: Path, content_hash: str, rows: range, feature: str, fps: float
    ) -> Examined:
        """For a camera whose pictures are in these rows of the data file."""

        def examine(monitors: Monitors) -> list[VideoFrame]:
            samples, sampled = _spread(len(rows)), []
            for number, cell in enumerate(iter_images(path, feature, rows.start, rows.stop)):
                if self._every_frame or number in samples:
                    frame = decode_image(path, cell, f"Frame {number:,} of {feature}")
                    monitors.see(self._reduced(frame), number)
                    if number in samples:
                        sampled.append(frame)
            return sampled

        return self._once((content_hash, feature), fps, examine)

    def _once(
        self, content: object, fps: float, examine: Callable[[Monitors], list[VideoFrame]]
    ) -> Examined:
        """`examine` shows the pictures to the monitors, and returns the few that are hashed."""
        key = digest(content, round(fps, 3), self._every_frame, self._version)
        if known := self._earlier.get(key):
            return known
        monitors = Monitors(fps)
        samples = examine(monitors)
        return Examined(key, _pictures_hash(samples), monitors.summaries())

    def _reduced(self, frame: VideoFrame) -> Picture:
        """Each keyframe encodes a frozen picture afresh, and averaging takes that noise out."""
        return self._converter.thumbnail(frame, THUMBNAIL_SIDE, THUMBNAIL_SIDE)

    def _is_still(self, earlier: VideoFrame, later: VideoFrame) -> bool:
        before, after = (thumbnail_of(self._reduced(frame)) for frame in (earlier, later))
        return is_copy(before, after) and not is_black(before) and not is_black(after)


def _pictures_hash(frames: Iterable[VideoFrame]) -> str:
    """It identifies their episode in any file. Decoders agree to the bit, but scalers do not."""
    hasher = xxhash.xxh3_128()
    for frame in frames:
        plane = frame.planes[0]
        lines = np.ndarray((plane.height, plane.line_size), np.uint8, memoryview(plane))
        hasher.update(lines[:, : plane.width].tobytes())
    return hasher.hexdigest()


def _spread(count: int) -> list[int]:
    return [round(at) for at in np.linspace(0, count - 1, min(count, _SAMPLES))]
