"""Starting a decoder at a keyframe that follows frames which it has not seen."""

import re
from collections.abc import Iterator
from typing import Any

import av
from av.video.codeccontext import VideoCodecContext

_PLAIN_SLICE, _IDR_SLICE = 1, 5
_HEVC_SLICES, _HEVC_KEY_SLICES, _HEVC_IDR_SLICES = range(32), range(16, 24), (19, 20)
_START_CODE = re.compile(b"\0\0\1(.)", re.DOTALL)


def is_keyframe(decoder: VideoCodecContext, packet: "av.Packet[Any]") -> bool:
    """An MP4 may flag any frame. From such a one, older HEVC decoders give grey in silence."""
    if not packet.is_keyframe or decoder.name != "hevc":
        return packet.is_keyframe
    kinds = (header >> 1 for header in _nal_headers(decoder, packet))
    # One with no slice at all is damaged, which the decoder will tell.
    return next((kind in _HEVC_KEY_SLICES for kind in kinds if kind in _HEVC_SLICES), True)


def is_recovery_point(decoder: VideoCodecContext, keyframe: "av.Packet[Any]") -> bool:
    """Whether an H.264 keyframe is one of an open GOP or of intra refresh, and no IDR.

    What follows it names earlier frames, which a strict decoder calls damage. A lenient one holds
    its frames back until the picture is whole, and still marks those that it had to guess.
    """
    if decoder.name != "h264":
        return False
    kinds = (header & 0x1F for header in _nal_headers(decoder, keyframe))
    return next((kind for kind in kinds if kind in (_PLAIN_SLICE, _IDR_SLICE)), 0) == _PLAIN_SLICE


def can_follow_any_video(decoder: VideoCodecContext, keyframe: "av.Packet[Any]") -> bool:
    """Whether it makes a decoder forget all that came before, as only an IDR picture does."""
    if decoder.name == "hevc":
        return any(header >> 1 in _HEVC_IDR_SLICES for header in _nal_headers(decoder, keyframe))
    return not is_recovery_point(decoder, keyframe)


def lenient(options: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in options.items() if name != "err_detect"}


def _nal_headers(decoder: VideoCodecContext, packet: "av.Packet[Any]") -> Iterator[int]:
    """In MP4 and Matroska each unit follows its length, and elsewhere a start code."""
    data, setup = memoryview(packet), decoder.extradata or b""
    place = 4 if decoder.name == "h264" else 21  # of the lengths' own size
    if len(setup) <= place or setup.startswith((b"\0\0\1", b"\0\0\0\1")):
        yield from (match[1][0] for match in _START_CODE.finditer(data))
        return
    start, length_bytes = 0, (setup[place] & 3) + 1
    while (header := start + length_bytes) < len(data):
        yield data[header]
        start = header + int.from_bytes(data[start:header])
