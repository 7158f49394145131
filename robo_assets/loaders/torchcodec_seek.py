"""The `torchcodec` back end: `VideoSeeker`'s job, done by torchcodec."""

import os
from contextlib import suppress

import numpy as np
from av.video.frame import VideoFrame
from cachetools import LRUCache
from torchcodec import Frame
from torchcodec.decoders import VideoDecoder

from robo_assets.formats.video.colours import is_ordinary
from robo_assets.formats.video.opening import open_video
from robo_assets.formats.video.seeking import OPEN_VIDEOS, SAME_TIME_SECONDS, VideoSeeker

_KNOWN_VIDEOS = 100_000


class TorchcodecSeeker:
    """Leaves to PyAV the videos that torchcodec gets wrong, and the naming of what is damaged.

    Its colours depend on its version, and it misses frames in an open GOP or with intra refresh.
    """

    def __init__(self) -> None:
        self._decoders: LRUCache[str, VideoDecoder] = LRUCache(OPEN_VIDEOS)
        self._suits: LRUCache[str, bool] = LRUCache(_KNOWN_VIDEOS)
        self._pyav = VideoSeeker()

    def frame_at(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame:
        if path not in self._suits:
            container, stream = open_video(path)  # names what is wrong, and refuses playlists
            with container:
                self._suits[path] = is_ordinary(stream.codec_context)
        if self._suits[path]:
            with suppress(RuntimeError, ValueError, IndexError):
                if frame := self._decode(path, seconds, tolerance_seconds):
                    return frame
            self._suits[path] = False
        return self._pyav.frame_at(path, seconds, tolerance_seconds)

    def _decode(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame | None:
        # The exact mode would read the whole file first.
        decoder = self._decoders.pop(path, None) or VideoDecoder(
            os.path.abspath(path), dimension_order="NHWC", seek_mode="approximate"
        )
        frame = _nearest(decoder, seconds)
        late_seconds = frame.pts_seconds - seconds
        if abs(late_seconds) > tolerance_seconds or late_seconds > frame.duration_seconds / 2:
            return None
        self._decoders[path] = decoder
        # Newer versions turn the picture as a player would; PyAV gives it as stored.
        turns = round((getattr(decoder.metadata, "rotation", None) or 0) / 90)
        rgb = np.ascontiguousarray(np.rot90(frame.data.numpy(), -turns))
        return VideoFrame.from_numpy_buffer(rgb, format="rgb24")


def _nearest(decoder: VideoDecoder, seconds: float) -> Frame:
    start, end = decoder.metadata.begin_stream_seconds, decoder.metadata.end_stream_seconds

    def played_at(time: float) -> Frame:
        inside = min(max(time + SAME_TIME_SECONDS, start), end - SAME_TIME_SECONDS)
        return decoder.get_frame_played_at(inside)

    frame = played_at(seconds)
    if seconds - frame.pts_seconds > frame.duration_seconds / 2:
        return played_at(frame.pts_seconds + frame.duration_seconds)
    return frame
