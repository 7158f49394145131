"""Packs the videos of one camera into few files, as lerobot's writer does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from uuid import uuid4

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.exports.lerobot.metadata import TOLERANCE_SECONDS, VIDEO_FILE_MB
from robo_assets.exports.lerobot.videos import ExportedVideo
from robo_assets.formats.video.joining import Clip, join
from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.remuxing import is_on_time

MOST_BYTES = VIDEO_FILE_MB << 20

_ALWAYS_ON_TIME_SECONDS = 1024  # up to here, float32's steps are below lerobot's tolerance


@dataclass(frozen=True)
class StoredVideo:
    """One camera of one episode, and the file that holds it."""

    key: str  # of its unit
    path: Path
    video: ExportedVideo

    @property
    def clip(self) -> Clip:
        first = self.video.first_frame
        return Clip(self.path, range(first, first + self.video.num_frames))


def packed(videos: Sequence[StoredVideo], fps: float, scratch: Path) -> list[list[StoredVideo]]:
    """The same videos, by the file that now holds them. A file that is right already is kept."""
    files: list[list[StoredVideo]] = []
    size = frames = 0  # of the last file
    for group in _kept_together(videos, fps):
        more = sum(one.video.num_bytes for one in group)
        is_alike = files and files[-1][0].video.format == group[0].video.format
        if not (is_alike and size + more <= MOST_BYTES and _are_found(group, frames, fps)):
            files.append([])
            size = frames = 0
        files[-1] += group
        size, frames = size + more, frames + sum(one.video.num_frames for one in group)
    return [_in_one_file(file, fps, scratch) for file in files]


def _kept_together(videos: Sequence[StoredVideo], fps: float) -> Iterator[list[StoredVideo]]:
    """Neighbours that share a file stay in one, so that an episode's leaving moves no others."""
    for _, run in groupby(videos, key=lambda one: one.path):
        group = list(run)
        has_repeats = len({one.key for one in group}) < len(group)
        if has_repeats or not _are_found(group, 0, fps):
            yield from ([one] for one in group)
        else:
            yield group


def _are_found(videos: Sequence[StoredVideo], start: int, fps: float) -> bool:
    """Whether lerobot finds each row's frame, were they to begin at this frame of a file.

    It compares their times in float32.
    """
    for video in (one.video for one in videos):
        if (start + video.num_frames) / fps > _ALWAYS_ON_TIME_SECONDS:
            first, steps = start + video.frames_before, np.arange(video.frames_shown)
            asked = first / fps + (steps / fps).astype(np.float32).astype(np.float64)
            off = asked.astype(np.float32) - ((first + steps) / fps).astype(np.float32)
            if np.abs(off).max() >= TOLERANCE_SECONDS:
                return False
        start += video.num_frames
    return True


def _in_one_file(videos: Sequence[StoredVideo], fps: float, scratch: Path) -> list[StoredVideo]:
    total = sum(one.video.num_frames for one in videos)
    placed, start = [], 0
    for one in videos:
        placed.append(replace(one.video, first_frame=start, frames_in_file=total))
        start += one.video.num_frames
    if len({one.path for one in videos}) == 1 and placed == [one.video for one in videos]:
        return list(videos)
    path = scratch / uuid4().hex
    join([one.clip for one in videos], path, fps, max(one.video.delay for one in videos))
    written = probe(path)
    if written.num_frames != total or not is_on_time(written, fps):
        cause = "The videos of one camera could not be packed exactly."
        raise BadInput("export_video", path, cause, "Set `keyframe_interval = 1` to encode them.")
    return [StoredVideo(one.key, path, video) for one, video in zip(videos, placed, strict=True)]
