"""Video with a frame in each message, as Foxglove's CompressedVideo has it.

Each message's number goes through the decoder as its `pts`. Counting the frames that come out
would be wrong, as there are none for the messages before the first keyframe.
"""

from contextlib import suppress
from typing import Any

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from robo_assets.formats.bags.images import VIDEO_CODECS, Image
from robo_assets.formats.video.opening import MAX_PIXELS


class VideoDecoder:
    def __init__(self, format: str, *, only_keyframes: bool = False) -> None:
        decoder = av.CodecContext.create(VIDEO_CODECS[format], "r")
        assert isinstance(decoder, VideoCodecContext)
        decoder.thread_count = 1
        decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "crccheck+explode"}
        if only_keyframes:
            decoder.skip_frame = "NONKEY"
        self._decoder = decoder

    def frames(self, image: Image, number: int) -> list[VideoFrame]:
        """Those that are ready after this message. A damaged one gives none."""
        packet = av.Packet(bytes(image.data))
        packet.pts = number
        return self._decoded(packet) if packet.size else []

    def last_frames(self) -> list[VideoFrame]:
        return self._decoded(None)

    def _decoded(self, packet: "av.Packet[Any] | None") -> list[VideoFrame]:
        with suppress(av.FFmpegError):
            return [frame for frame in self._decoder.decode(packet) if not frame.is_corrupt]
        return []


def is_keyframe(image: Image) -> bool:
    """Whether a new decoder gives its picture. One without the parameter sets is no start."""
    decoder = VideoDecoder(image.format, only_keyframes=True)
    return any(frame.key_frame for frame in (*decoder.frames(image, 0), *decoder.last_frames()))
