"""The videos beside a recording of Diffusion Policy's, which run faster than its steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import VideoFile
from robo_assets.storage.files import check_file

_SAME_TIME_SECONDS = 1e-3  # Unix time has rounding errors, and so has a coarse time base
_MOST_STEPS_UNSEEN, _LARGEST_SHARE_UNSEEN = 2, 0.1
_REMEDY = "Copy the video again, or exclude the episode."


def video_camera(
    reader: EpisodeReader,
    path: str,
    seconds: NDArray[Any] | None,
    rows: int,
    findings: list[Finding],
) -> Stream:
    """`seconds` are the rows' times from the first, at which the recorder starts each video.

    A row shows the first frame at or after its time, as in Diffusion Policy's own conversion.
    """
    check_file(path)
    video, data = reader.videos.info(path), Locator.of(path, VideoFile())
    findings += video.findings
    if seconds is None:
        if video.num_frames != rows:
            cause = f"It has {video.num_frames:,} frames for {rows:,} steps without a `timestamp`."
            raise BadInput("frames_mismatch", path, cause, _REMEDY)
        return camera_stream("", data, positions=range(rows), count=rows)
    times = video.seconds - video.seconds[0]
    positions = np.searchsorted(times, seconds - _SAME_TIME_SECONDS)
    shown = positions[positions < video.num_frames].tolist()
    if rows - len(shown) > max(_MOST_STEPS_UNSEEN, _LARGEST_SHARE_UNSEEN * rows):
        cause = f"It ends at {times[-1]:.2f} s, and its episode at {seconds[-1]:.2f} s."
        raise BadInput("frames_mismatch", path, cause, _REMEDY)
    waits = times[shown] - seconds[: len(shown)]
    if len(shown) > 1 and waits.max() > np.median(np.diff(seconds)):
        step = int(waits.argmax())
        cause = f"It has no frame for step {step:,}: the next is {waits[step]:.2f} s later."
        raise BadInput("frames_mismatch", path, cause, _REMEDY).at_row(step)
    return camera_stream("", data, positions=shown, count=len(shown))
