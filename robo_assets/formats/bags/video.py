"""Video with a frame in each message, as Foxglove's CompressedVideo has it.

Each message's number goes through the decoder as its `pts`. Counting the frames that come out
would be wrong, as there are none for the messages before the first keyframe.
"""

from collections import deque
from contextlib import suppress
from typing import Any

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from robo_assets.formats.bags import nal_units
from robo_assets.formats.bags.images import VIDEO_CODECS, Image
from robo_assets.formats.video.opening import MAX_PIXELS

_VP9_HIGH_PROFILE = 0x10  # in a frame's first byte
_VP9_INDEX_MARKER = 0b110  # tops the first and the last byte of a superframe's index
_ONES = b"\xff" * 16
_FRAMES_KEPT = 8  # encoders seldom refer to an older one


class VideoDecoder:
    """Gives no frame from a damaged message on, as the later ones are painted over it.

    FFmpeg's arithmetic decoders read zeros past the end of a frame that was cut short. libvpx
    refuses such a frame. Others are decoded twice, the second time with ones after each message.
    The lost bytes lie between those two, so a picture that needs them nearly always differs.
    """

    def __init__(self, keyframe: Image) -> None:
        codec, data = VIDEO_CODECS[keyframe.format], bytes(keyframe.data)
        if codec == "vp9" and _can_libvpx_read(keyframe):
            codec = "libvpx-vp9"
        self._codec, self._decoder = codec, _opened(codec)
        reads_on = codec in ("hevc", "vp9") or (codec == "h264" and nal_units.has_cabac(data))
        self._second = _opened(codec) if reads_on else None
        is_sliced = codec == "hevc" and nal_units.count_slices(data, codec) > 1
        self._corners = _Corners(_FRAMES_KEPT if is_sliced else 0) if codec == "hevc" else None
        self.is_damaged = False

    def frames(self, image: Image, number: int) -> list[VideoFrame]:
        """Those that are ready after this message."""
        data = bytes(image.data)
        # Older decoders of H.265 pass over a message that is cut before its first slice.
        if nal_units.count_slices(data, self._codec) if self._codec in nal_units.CODECS else data:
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
            packet = _packet(data and _with_ones(data, self._codec), number)
            again = {frame.pts: frame for frame in self._second.decode(packet)}
        whole = []
        for frame in frames:
            if frame.is_corrupt or (self._second and not self._agree(frame, again.get(frame.pts))):
                self.is_damaged = True
            if not self.is_damaged:
                whole.append(frame)
        return whole

    def _agree(self, frame: VideoFrame, second: VideoFrame | None) -> bool:
        if second is None or second.is_corrupt:
            return False
        if not all(map(np.array_equal, _planes(frame), _planes(second))):
            return False
        return not self._corners or self._corners.is_painted(second)


class _Corners:
    """Finds the frames that lack their last slices, which H.265's decoder leaves unpainted.

    It paints into a new buffer of zeros, or into that of an old frame. So an old frame's last pixel
    is zeroed before its buffer goes back. No colour is zero in all of Y, U and V.
    """

    def __init__(self, frames_kept: int) -> None:
        self._frames_kept, self._kept = frames_kept, deque[VideoFrame]()

    def is_painted(self, frame: VideoFrame) -> bool:
        if frame.format.is_rgb or len(frame.planes) < 3:
            return True
        if self._frames_kept:
            self._kept.append(frame)
        if len(self._kept) > self._frames_kept:
            old = self._kept.popleft()
            old.make_writable()  # which copies one that the decoder still refers to
            for plane in _planes(old):
                plane[-1, -1] = 0
        return any(plane[-1, -1] for plane in _planes(frame))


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
    # FFmpeg's own buffer has zeros after its end, where that of `data` has anything.
    packet: av.Packet[Any] = av.Packet(len(data))
    packet.update(data)
    packet.pts = number
    return packet


def _can_libvpx_read(keyframe: Image) -> bool:
    """That of PyAV's wheels knows only 8 bits a colour."""
    has_more_bits = any(byte & _VP9_HIGH_PROFILE for byte in bytes(keyframe.data[:1]))
    return "libvpx-vp9" in av.codecs_available and not has_more_bits


def _with_ones(data: bytes, codec: str) -> bytes:
    """Only if it ends in a picture. Where an index or another unit follows, that was not cut."""
    if codec == "vp9":
        first_of_index = len(data) - 2 - ((data[-1] & 7) + 1) * ((data[-1] >> 3 & 3) + 1)
        is_marker = data[-1] >> 5 == _VP9_INDEX_MARKER
        has_index = is_marker and first_of_index >= 0 and data[first_of_index] == data[-1]
        return data if has_index else data + _ONES
    return data + _ONES if nal_units.ends_in_slice(data, codec) else data


def _planes(frame: VideoFrame) -> list[NDArray[Any]]:
    """Views of its samples, without each row's padding, which is undefined."""
    dtype = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
