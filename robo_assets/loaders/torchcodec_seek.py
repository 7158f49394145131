"""The `torchcodec` back end: `VideoSeeker`'s job, done by torchcodec."""

import os
from typing import Literal

import numpy as np
from av.video.frame import VideoFrame
from cachetools import LRUCache
from torchcodec import Frame
from torchcodec.decoders import VideoDecoder

from robo_assets.formats.video.probing import damaged, open_video
from robo_assets.formats.video.seeking import OPEN_VIDEOS, SAME_TIME_SECONDS, no_frame


class TorchcodecSeeker:
    def __init__(self) -> None:
        self._decoders: LRUCache[str, VideoDecoder] = LRUCache(OPEN_VIDEOS)

    def frame_at(self, path: str, seconds: float, tolerance_seconds: float) -> VideoFrame:
        try:
            # The exact mode reads the whole file first, but the other overshoots in an open GOP.
            decoder = self._decoders.pop(path, None) or _open(path, "approximate")
            frame = _nearest(decoder, seconds)
            if frame.pts_seconds - seconds > min(tolerance_seconds, frame.duration_seconds / 2):
                decoder = _open(path, "exact")
                frame = _nearest(decoder, seconds)
        except (RuntimeError, ValueError, IndexError) as failure:
            raise damaged(path, f"torchcodec gave up ({failure}).") from None
        self._decoders[path] = decoder
        if abs(frame.pts_seconds - seconds) > tolerance_seconds:
            raise no_frame(path, seconds, frame.pts_seconds)
        # Newer versions turn the picture as a player would; PyAV gives it as stored.
        turns = round((getattr(decoder.metadata, "rotation", None) or 0) / 90)
        rgb = np.ascontiguousarray(np.rot90(frame.data.numpy(), -turns))
        return VideoFrame.from_numpy_buffer(rgb, format="rgb24")


def _open(path: str, seek_mode: Literal["exact", "approximate"]) -> VideoDecoder:
    open_video(path, sniff=False)[0].close()  # names what is wrong, and refuses playlists
    return VideoDecoder(os.path.abspath(path), dimension_order="NHWC", seek_mode=seek_mode)


def _nearest(decoder: VideoDecoder, seconds: float) -> Frame:
    start, end = decoder.metadata.begin_stream_seconds, decoder.metadata.end_stream_seconds

    def played_at(time: float) -> Frame:
        inside = min(max(time + SAME_TIME_SECONDS, start), end - SAME_TIME_SECONDS)
        return decoder.get_frame_played_at(inside)

    frame = played_at(seconds)
    if seconds - frame.pts_seconds > frame.duration_seconds / 2:
        return played_at(frame.pts_seconds + frame.duration_seconds)
    return frame
