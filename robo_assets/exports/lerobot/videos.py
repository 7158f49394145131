"""The unit of one camera of one episode: its video copied, remuxed, or else encoded."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.plan import JobResult
from robo_assets.episode.stream import Regular, as_depth
from robo_assets.exports.lerobot.video_formats import are_consecutive
from robo_assets.exports.steps import Pictures
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.values import DepthMap, codes_of
from robo_assets.formats.video.encoding import SMALLEST_SIDE, Encoding, encode_video
from robo_assets.formats.video.format import VideoFormat
from robo_assets.formats.video.probing import VideoInfo, probe
from robo_assets.formats.video.remuxing import Cut, find_cut, is_on_time, remux
from robo_assets.readers.cropped_camera import is_cropped
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import whole_video
from robo_assets.records.atomic_io import reflink
from robo_assets.storage import local_path

VIDEO = "video"
MEASURES = ("min", "max", "mean", "std")
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}  # lerobot's

_SAMPLED_FRAMES = 6
_SAMPLED_SIDE = 64


class Target(Struct, frozen=True):
    """What an export asks of every video of a camera."""

    size: tuple[int, int]
    fps: float
    format: VideoFormat
    crf: int | None
    keyframe_interval: int | None  # at most
    exact_start: bool  # no frame may precede the episode's first
    exact_end: bool


class ExportedVideo(Struct, frozen=True):
    method: Literal["copied", "remuxed", "encoded"]
    why: str  # it was encoded
    frames_before: int  # of the recording, that the episode does not use
    frames_shown: int
    frames_after: int
    format: VideoFormat
    keyframe_interval: int
    delay: int  # as `Cut.delay`
    num_bytes: int
    colours: dict[str, list[float]]  # each measure and quantile of each channel in a few frames
    sampled: int
    # Of the file that holds it, perhaps among other episodes:
    frames_in_file: int
    first_frame: int = 0

    @property
    def num_frames(self) -> int:
        return self.frames_before + self.frames_shown + self.frames_after

    @property
    def first_shown(self) -> int:
        return self.first_frame + self.frames_before


@dataclass(frozen=True)
class WriteVideo:
    pictures: Pictures
    target: Target

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        path, positions = folder / VIDEO, self.pictures.positions
        findings: list[Finding] = []
        method: Literal["copied", "remuxed", "encoded"]
        with self.pictures.verifying():
            if isinstance(cut := self._cut(positions), str):
                self._encode(path, findings)
                method, why, frames = "encoded", cut, range(len(positions))
                before = delay = 0
            else:
                method, why, frames = self._transfer(cut, path), "", cut.frames
                before, delay = positions[0] - frames.start, cut.delay
        video = self._source if method == "copied" else probe(path)
        if video.num_frames != len(frames) or not is_on_time(video, self.target.fps):
            cause = f"Its frames could not be {method} exactly."
            remedy = "Set `keyframe_interval = 1` to encode it."
            raise BadInput("export_video", self.pictures.camera.path, cause, remedy)
        colours, sampled = _colours(
            path, video, range(before, before + len(positions)), self.pictures.camera.depth
        )
        exported = ExportedVideo(
            method=method,
            why=why,
            frames_before=before,
            frames_shown=len(positions),
            frames_after=len(frames) - before - len(positions),
            format=video.format,
            keyframe_interval=_longest_run(video, range(video.num_frames)),
            delay=delay,
            num_bytes=path.stat().st_size,
            colours=colours,
            sampled=sampled,
            frames_in_file=len(frames),
        )
        return JobResult(exported, findings)

    @property
    def _source(self) -> VideoInfo:
        return _probe_once(self.pictures.camera.path, self.pictures.file_hash)

    def _cut(self, positions: Sequence[int]) -> Cut | str:
        """Or else what forces an encoding."""
        camera, target = self.pictures.camera, self.target
        if is_cropped(camera):
            return "crop or turn"
        if camera.video_format is None:
            return "source"
        if camera.size != target.size:
            return "size"
        if not are_consecutive(positions):
            return "rate"
        video, wanted = self._source, range(positions[0], positions[-1] + 1)
        if video.rotation or video.mirrored:
            return "rotation"
        if video.format != target.format:
            return "pixel format" if video.codec == target.format.codec else "codec"
        if target.keyframe_interval and _longest_run(video, wanted) > target.keyframe_interval:
            return "keyframe_interval"
        first, stop = camera.own_frames or (0, video.num_frames)
        first, stop = (
            (wanted.start if target.exact_start else first),
            (wanted.stop if target.exact_end else stop),
        )
        cut = find_cut(camera.path, video, wanted)
        return cut if cut and first <= cut.frames.start and cut.frames.stop <= stop else "cut"

    def _transfer(self, cut: Cut, path: Path) -> Literal["copied", "remuxed"]:
        source = Path(self.pictures.camera.path)
        if not (cut.is_whole_file and is_on_time(self._source, self.target.fps)):
            remux(source, self._source, cut, path, self.target.fps)
            return "remuxed"
        # Never a hard link: what is done to an export must not reach the raw file.
        with local_path(source) as local:
            if not reflink(Path(local), path):
                shutil.copyfile(local, path)
        return "copied"

    def _encode(self, path: Path, findings: list[Finding]) -> None:
        target = self.target
        if min(target.size) < (least := SMALLEST_SIDE[target.format.codec]):
            cause = f"{target.format.codec.upper()} needs at least {least} pixels a side."
            remedy = 'Raise `size`, or set `codec = "h264"`.'
            raise BadInput("export_video", self.pictures.camera.path, cause, remedy)
        encoding = Encoding(target.format, target.crf, target.keyframe_interval or 2)
        with self.pictures.read_to_encode(target.size, findings) as pictures:
            if (depth := self.pictures.camera.depth) and (codes := depth.quantization):
                pictures = (codes_of(np.asarray(picture), codes) for picture in pictures)
            encode_video(path, pictures, target.fps, encoding)


@lru_cache(maxsize=8)
def _probe_once(path: str, content_hash: str) -> VideoInfo:
    """Many units read one packed video."""
    return probe(path)


def _longest_run(video: VideoInfo, frames: range) -> int:
    inside = video.keyframes[(video.keyframes > frames.start) & (video.keyframes < frames.stop)]
    return int(np.diff([frames.start, *inside, frames.stop]).max())


def _colours(
    path: Path, video: VideoInfo, shown: range, depth: DepthFormat | None
) -> tuple[dict[str, list[float]], int]:
    """From keyframes, which cost the least to decode."""
    keyframes = spread_samples(
        [at for at in video.keyframes.tolist() if at in shown] or [shown.start]
    )
    camera = whole_video(path, Regular(0, 1 / (video.fps or 1)))
    with closing(EpisodeReader()) as reader:
        if depth:
            depths = [reader.videos.depth(as_depth(camera, depth), at) for at in keyframes]
            return depth_measures(depths), len(depths)
        sampled = [_thinned(reader.picture(camera, at)) for at in keyframes]
    pixels = np.concatenate([picture.reshape(-1, 3) for picture in sampled]) / 255
    return measures(pixels), len(sampled)


def spread_samples(frames: Sequence[int]) -> Sequence[int]:
    return frames[:: -(-len(frames) // _SAMPLED_FRAMES)]


def _thinned(picture: NDArray[Any]) -> NDArray[Any]:
    step = max(1, min(picture.shape[:2]) // _SAMPLED_SIDE)
    return picture[::step, ::step]


def depth_measures(depths: Sequence[DepthMap]) -> dict[str, list[float]]:
    """In their own unit. Simulators give infinity where nothing is in sight, which has no mean."""
    values = np.concatenate([_thinned(depth).ravel() for depth in depths]).astype(np.float64)
    finite = values[np.isfinite(values)]
    return measures((finite if len(finite) else np.zeros(1))[:, None])


def measures(values: NDArray[np.float64]) -> dict[str, list[float]]:
    """Of each column."""
    values = np.asfortranarray(values)  # numpy is several times slower across rows
    quantiles = np.quantile(values, list(QUANTILES.values()), axis=0).tolist()
    plain = {name: getattr(values, name)(axis=0).tolist() for name in MEASURES}
    return plain | dict(zip(QUANTILES, quantiles, strict=True))
