"""How a camera lies in a video file. It is apart from its reader, which loads FFmpeg."""

from collections.abc import Sequence

from robo_assets.core.findings import AnyPath
from robo_assets.episode.stream import Locator, ReaderOptions, Regular, Stream, camera_stream


class VideoFile(ReaderOptions, frozen=True):
    """A position counts the frames in the order in which they are shown.

    A steady video should have a `Regular` clock, which saves a scan of its packets.
    """

    reader = "video"

    upright: bool = False  # turn it as a player would; else it is read as stored
    seconds: Sequence[float] | None = None  # each step's time, where only that is known


def whole_video(path: AnyPath, clock: Regular | None = None) -> Stream:
    """A video that belongs to no episode, such as one that an export has written."""
    return camera_stream("", Locator.of(path, VideoFile()), clock=clock)
