"""Video with a frame in each message, as Foxglove's CompressedVideo has it.

Each message's number goes through the decoder as its `pts`. Counting the frames that come out
would be wrong, as there are none for the messages before the first keyframe.
"""

from contextlib import suppress
from typing import Any

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from robo_assets.formats.bags.images import VIDEO_CODECS, Image
from robo_assets.formats.video.opening import MAX_PIXELS

_START_CODE = b"\0\0\1"
_HEVC_SLICES = range(32)
_VP9_HIGH_PROFILE = 0x10  # in a frame's first byte
_VP9_INDEX_MARKER = 0b110  # tops the first and the last byte of a superframe's index
_NOISE = bytes.fromhex("a73c59d2 6be48197 4ec53ab8 72ad169f")


class VideoDecoder:
    """Gives no frame from a damaged message on, as the later ones are painted over it.

    FFmpeg's decoders of VP9 and H.265 read on past the end of a frame that was cut short. libvpx
    refuses such a frame. What libvpx cannot read is decoded twice, the second time with noise after
    each message: only a picture that needs more bytes than it has can come out differently.
    """

    def __init__(self, keyframe: Image) -> None:
        codec = VIDEO_CODECS[keyframe.format]
        if codec == "vp9" and _can_libvpx_read(keyframe):
            codec = "libvpx-vp9"
        self._decoder = _opened(codec)
        self._second = _opened(codec) if codec in ("hevc", "vp9") else None
        self.is_damaged = False

    def frames(self, image: Image, number: int) -> list[VideoFrame]:
        """Those that are ready after this message."""
        if data := bytes(image.data):
            with suppress(av.FFmpegError):
                return self._decoded(data, number)
        earlier = [one for one in self.last_frames() if one.pts is not None and one.pts < number]
        self.is_damaged = True
        return earlier

    def last_frames(self) -> list[VideoFrame]:
        with suppress(av.FFmpegError):
            return self._decoded(None, 0)
        return []

    def _decoded(self, data: bytes | None, number: int) -> list[VideoFrame]:
        frames = self._decoder.decode(_packet(data, number))
        again = {}
        if self._second:
            packet = _packet(data and _with_noise(data, self._second.name), number)
            again = {frame.pts: frame for frame in self._second.decode(packet)}
        whole = []
        for frame in frames:
            if frame.is_corrupt or (self._second and not _are_equal(frame, again.get(frame.pts))):
                self.is_damaged = True
            if not self.is_damaged:
                whole.append(frame)
        return whole


def is_keyframe(image: Image) -> bool:
    """Whether a new decoder gives its picture. One without the parameter sets is no start."""
    decoder = _opened(VIDEO_CODECS[image.format])
    decoder.skip_frame = "NONKEY"
    frames: list[VideoFrame] = []
    for data in (bytes(image.data), None):
        with suppress(av.FFmpegError):
            frames += decoder.decode(_packet(data, 0))
    return any(frame.key_frame and not frame.is_corrupt for frame in frames)


def _opened(codec: str) -> VideoCodecContext:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, VideoCodecContext)
    decoder.thread_count = 1
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "crccheck+explode"}
    return decoder


def _packet(data: bytes | None, number: int) -> "av.Packet[Any] | None":
    """None asks a decoder for the frames that it still holds."""
    if not data:
        return None
    packet = av.Packet(data)
    packet.pts = number
    return packet


def _can_libvpx_read(keyframe: Image) -> bool:
    """That of PyAV's wheels knows only 8 bits a colour."""
    has_more_bits = any(byte & _VP9_HIGH_PROFILE for byte in bytes(keyframe.data[:1]))
    return "libvpx-vp9" in av.codecs_available and not has_more_bits


def _with_noise(data: bytes, codec: str) -> bytes:
    """Only if it ends in a picture. Where an index or another unit follows, that was not cut."""
    if codec == "vp9":
        first_of_index = len(data) - 2 - ((data[-1] & 7) + 1) * ((data[-1] >> 3 & 3) + 1)
        is_marker = data[-1] >> 5 == _VP9_INDEX_MARKER
        has_index = is_marker and first_of_index >= 0 and data[first_of_index] == data[-1]
        return data if has_index else data + _NOISE
    last_unit = data.rpartition(_START_CODE)[2]
    return data + _NOISE if not last_unit or last_unit[0] >> 1 in _HEVC_SLICES else data


def _are_equal(frame: VideoFrame, other: VideoFrame | None) -> bool:
    if other is None:
        return False
    sample_bytes = (frame.format.components[0].bits + 7) // 8
    for planes in zip(frame.planes, other.planes, strict=True):
        first, second = (np.frombuffer(bytes(plane), np.uint8) for plane in planes)
        differs = (first != second).reshape(planes[0].height, -1)
        if differs[:, : planes[0].width * sample_bytes].any():  # a row's padding is undefined
            return False
    return True
