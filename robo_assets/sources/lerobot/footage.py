"""Checks one camera of one episode: its frames against the rows, and its pictures."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from robo_assets.checks.check import WatchedCamera
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.images import decode_depth
from robo_assets.formats.depth.values import CODE_PIXEL_FORMAT, quantized_format
from robo_assets.formats.lerobot.images import decode_image, image_codec
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.formats.lerobot.spans import CountedRange, VideoSpan
from robo_assets.formats.parquet import iter_images
from robo_assets.formats.video.format import VideoFormat, is_deep_grey
from robo_assets.formats.video.remuxing import packet_hashes
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sources.lerobot.check_records import Examined
from robo_assets.sources.lerobot.matching import Clocks, Proof, frames_between, match_rows
from robo_assets.sources.lerobot.pictures import PictureCheck

_STEADY = 1 / 8  # of a period
_MEND_RANGES = "Mend from_timestamp and to_timestamp in meta/episodes, or merge the data again."


@dataclass(frozen=True)
class CheckedCamera:
    positions: NDArray[np.int64]  # of the rows that have a picture
    clock: tuple[float, float] | None  # as in the index
    width: int
    height: int
    codec: str
    keyframe_interval: int
    findings: list[Finding]  # about its file, and how its frames fit the rows
    examined: Examined
    watched: WatchedCamera
    own_frames: tuple[int, int] | None = None  # in a packed video
    packets_hash: str | None = None  # of all that those decode from
    format: VideoFormat | None = None
    depth: DepthFormat | None = None


class Video:
    """One file, which may hold many episodes."""

    def __init__(self, path: Path, declared_fps: float, reader: EpisodeReader) -> None:
        self.path = path
        self._info = reader.videos.info(str(path))
        if not self._info.timed:
            cause = "Its frames have no usable timestamps, so a loader cannot seek in it."
            raise BadInput("video_untimed", path, cause, "Encode it again as MP4.")
        self._seconds = self._info.seconds
        # Rows count from the first frame, whatever time the container gives it.
        self._elapsed = self._seconds - self._seconds[0]
        self._is_cut_off = any(finding.rule == "video_cut_off" for finding in self._info.findings)
        steps = np.diff(self._seconds)
        self.period = float(np.median(steps)) if len(steps) else 1 / declared_fps

    @cached_property
    def _clock(self) -> tuple[float, float] | None:
        period = 1 / self._info.fps if self._info.fps else self.period
        off = np.abs(self._elapsed - period * np.arange(len(self._elapsed))).max()
        return (float(self._seconds[0]), period) if off <= _STEADY * period else None

    @property
    def can_hold_depth(self) -> bool:
        return is_deep_grey(self._info.format.pixel_format)

    def clocks(self, span: VideoSpan, stamps: NDArray[np.float64]) -> Clocks:
        span = self._corrected(span)
        frames = self._frames(span)
        times = self._elapsed[frames.start : frames.stop] - span.start
        cut_off = self._is_cut_off and frames.stop == len(self._elapsed)
        return Clocks(self.path, stamps, times, self.period, cut_off)

    def _frames(self, span: VideoSpan) -> range:
        return frames_between(self._elapsed, span.start, span.stop, self.period)

    def _counted(self, span: VideoSpan) -> CountedRange | None:
        """The range by the rows, if this video is whole and has a frame for each of them."""
        is_whole = not (self._is_cut_off or self._info.passed_over)
        if span.counted and is_whole and span.counted.total == len(self._elapsed):
            return span.counted
        return None

    def _fills_video(self, span: VideoSpan, by_rows: CountedRange) -> bool:
        """Whether the listed ranges could all be true, as they cover the video exactly.

        One episode would then have as many spare frames as another lacks.
        """
        if not by_rows.ranges_meet:
            return False
        return span.listed_stop is None or self._frames_past_end(span.listed_stop) == 0

    def _corrected(self, span: VideoSpan) -> VideoSpan:
        """The range by the rows, where the listed ones are a little off and cannot be true."""
        by_rows = self._counted(span)
        if not by_rows or not by_rows.is_near or self._fills_video(span, by_rows):
            return span
        if not self._clock:  # it lost frames, so equal counts are an accident
            return span
        start, last = self._elapsed[[by_rows.first, by_rows.stop - 1]].tolist()
        end = float(self._elapsed[-1]) + self.period
        return VideoSpan(span.file, start, last + self.period, listed_end=end, listed_stop=end)

    def _check_count(self, span: VideoSpan) -> list[Finding]:
        """Tells of a range that is corrected, and refuses one whose start is left in doubt."""
        by_rows, listed = self._counted(span), self._frames(span)
        if not by_rows:
            return []
        is_corrected = self._corrected(span) != span
        if listed == range(by_rows.first, by_rows.stop):
            ends_late = span.stop is not None and self._frames_past_end(span.stop) > 0
            if is_corrected and (ends_late or span.overlap):
                cause = (
                    "Ranges in this video overlap or run past its end. It has a frame for each "
                    "row, which confirms this episode's frames."
                )
                return [info("video_range_confirmed", self.path, cause, _MEND_RANGES)]
            return []
        cause = (
            f"The list leaves it {counted(len(listed), 'frame')} from frame {listed.start:,}. "
            f"The video has a frame for each row, which gives it {by_rows.stop - by_rows.first:,} "
            f"from frame {by_rows.first:,}."
        )
        if is_corrected:
            remedy = f"{_MEND_RANGES} LeRobot itself may read other frames."
            return [warning("video_range_corrected", self.path, f"{cause} Those are read.", remedy)]
        if listed.start == by_rows.first:
            return []
        cause += " Nothing shows which is right."
        raise BadInput("video_ranges", self.path, cause, _MEND_RANGES)

    def check(
        self,
        feature: str,
        span: VideoSpan,
        stamps: NDArray[np.float64],
        tolerance: int,
        proof: Proof | None,
        pictures: PictureCheck,
        declared_depth: DepthFormat | None,
    ) -> CheckedCamera:
        video, path = self._info, self.path
        depth = _depth_of_video(video.format, declared_depth)
        listed, span = span, self._corrected(span)
        frames = own = self._frames(span)
        doubts = [*self._check_ranges(span, len(stamps), tolerance), *self._check_count(listed)]
        match = match_rows(self.clocks(span, stamps), tolerance=tolerance, proof=proof)
        findings = [*video.findings, *doubts, *match.findings]
        # Another take's frames are not examined.
        if len(frames) - 1 - match.positions[-1] > tolerance:
            frames = frames[: match.positions[-1] + 1]
        if video.rotation or video.mirrored:
            asked = [f"turned by {video.rotation}°"] if video.rotation else []
            if video.mirrored:
                asked.append("mirrored")
            cause = f"It asks to be {' and '.join(asked)}, but is read as stored."
            findings.append(warning("video_rotated", path, cause, "Check which way is up."))

        first, end = np.searchsorted(video.keyframes, [frames.start, frames.stop])
        keyframes = video.keyframes[first:end]
        runs = np.diff([*video.keyframes[:first][-1:], *keyframes, frames.stop])
        if len(keyframes) and keyframes[0] == frames.start:
            runs = runs[-len(keyframes) :]
        examined = pictures.of_video(
            path, self._packets_hash(frames), frames, keyframes.tolist(), 1 / self.period
        )
        watched = WatchedCamera(
            name=short_name(feature),
            path=path,
            fps=1 / self.period,
            summaries={} if depth else examined.summaries,  # those checks know only colour
            frames=match.positions.tolist(),
            skew_ms=match.skew_ms,
        )
        return CheckedCamera(
            positions=match.positions + frames.start,
            clock=self._clock,
            width=video.width,
            height=video.height,
            codec=video.codec,
            keyframe_interval=int(runs.max(initial=1)),
            findings=findings,
            examined=examined,
            watched=watched,
            own_frames=(own.start, own.stop) if span.listed_end else None,
            packets_hash=self._packets_hash(own) if span.listed_end else None,
            format=video.format,
            depth=depth,
        )

    @cached_property
    def _packet_hashes(self) -> NDArray[np.uint64]:
        return packet_hashes(self.path, self._info)

    def _packets_hash(self, frames: range) -> str:
        """From the keyframe before the frames to the one after them."""
        keyframes = self._info.keyframes
        start = int(keyframes[keyframes <= frames.start].max(initial=0))
        stop = keyframes[keyframes >= frames.stop].min(initial=self._info.num_frames)
        return xxhash.xxh3_128_hexdigest(
            self._packet_hashes[start:stop].tobytes(), frames.start - start
        )

    def _check_ranges(self, span: VideoSpan, rows: int, tolerance: int) -> list[Finding]:
        """Whether the other episodes' ranges in a packed video cast doubt on this one's."""
        end = (span.gap and span.listed_stop) or span.listed_end or 0
        overrun = 0 if self._is_cut_off else self._frames_past_end(end)
        unclaimed = -self._frames_past_end(span.listed_stop) if span.listed_stop else 0
        short_by = overrun if span.listed_end else rows - len(self._elapsed)
        if 0 < short_by == self._info.passed_over:
            cause = f"Its first {counted(short_by, 'frame')} cannot be decoded, and belong to rows."
            raise BadInput("frames_lost", self.path, cause, "Copy it again from the original.")
        too_short = f"the list runs {counted(overrun, 'frame')} past the video's end"
        if span.is_unnumbered and overrun > tolerance:
            cause = f"No entry names this video, and {too_short}. It may be one of several."
            remedy = "Copy the dataset again, or add the file numbers to meta/episodes."
            raise BadInput("video_ranges", self.path, cause, remedy)
        if span.overlap:
            off = round(span.overlap.seconds / self.period)
            fault = (
                f"The range of episode {span.overlap.episode} overlaps the one before it by "
                f"{counted(off, 'frame')}"
            )
        elif overrun > 0 and span.gap and span.start >= span.gap.start:
            off = overrun
            fault = (
                f"No range holds the {span.gap.seconds:.3f} s before episode {span.gap.episode}, "
                f"and {too_short}"
            )
        elif overrun > 0 and not span.gap and self._frames(span).stop < len(self._elapsed):
            off, fault = 0, f"Frames were lost here or in another episode, as {too_short}"
        elif unclaimed > 0 and span.start > 0:
            off, fault = 0, f"No range holds the video's last {counted(unclaimed, 'frame')}"
        else:
            return []
        cause = f"{fault}. So this episode's range may hold other footage."
        if off > tolerance:
            raise BadInput("video_ranges", self.path, cause, _MEND_RANGES)
        return [warning("video_ranges", self.path, cause, _MEND_RANGES)]

    def _frames_past_end(self, seconds: float) -> int:
        return round(float(seconds - self._elapsed[-1]) / self.period) - 1


def _depth_of_video(video: VideoFormat, declared: DepthFormat | None) -> DepthFormat | None:
    """Other deep greys than lerobot's own hold the values themselves."""
    if not is_deep_grey(video.pixel_format):
        return None
    if declared and declared.quantization and video.pixel_format == CODE_PIXEL_FORMAT:
        return quantized_format(declared.quantization)
    return DepthFormat(unit=declared.unit if declared else None)


def check_depth_images(
    path: Path, feature: str, rows: range, fps: float, declared: DepthFormat | None
) -> CheckedCamera:
    """For depth maps that are in these rows of the data file."""
    stored = xxhash.xxh3_128()
    forms: list[tuple[Any, ...]] = []
    for number, cell in enumerate(iter_images(path, feature, rows.start, rows.stop)):
        depth = decode_depth(path, cell, f"Frame {number:,} of {feature}")
        stored.update(cell or b"")
        forms.append((depth.dtype.name, *depth.shape))
        if forms[-1] != forms[0]:
            cause = f"Frame {number:,} of {feature} has another size or type than the first."
            raise BadInput("image_unreadable", path, cause, "Write the file again.")
    dtype, height, width = forms[0]
    return CheckedCamera(
        positions=np.arange(rows.start, rows.stop),
        clock=None,
        width=width,
        height=height,
        codec="png" if dtype == "uint16" else "tiff",
        keyframe_interval=1,
        findings=[],
        examined=Examined(stored.hexdigest(), stored.hexdigest(), {}),
        watched=WatchedCamera(name=short_name(feature), path=path, fps=fps, summaries={}),
        packets_hash=stored.hexdigest(),
        depth=DepthFormat(dtype, declared.unit if declared else None),
    )


def check_images(
    path: Path, feature: str, rows: range, fps: float, pictures: PictureCheck
) -> CheckedCamera:
    """For a camera whose pictures are in these rows of the data file."""
    stored, codec, size = xxhash.xxh3_128(), "", (0, 0)
    for number, cell in enumerate(iter_images(path, feature, rows.start, rows.stop)):
        place = f"Frame {number:,} of {feature}"
        codec = image_codec(path, cell, place)
        stored.update(cell or b"")
        if not number:
            first = decode_image(path, cell, place)
            size = first.width, first.height
    examined = pictures.of_images(path, stored.hexdigest(), rows, feature, fps)
    watched = WatchedCamera(
        name=short_name(feature),
        path=path,
        fps=fps,
        summaries=examined.summaries,
        name_in_file=feature,
        frames=range(len(rows)),
    )
    return CheckedCamera(
        positions=np.arange(rows.start, rows.stop),
        clock=None,
        width=size[0],
        height=size[1],
        codec=codec,
        keyframe_interval=1,
        findings=[],
        examined=examined,
        watched=watched,
        packets_hash=stored.hexdigest(),
    )
