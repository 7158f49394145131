"""A decoder's setup, moved from an MP4's header into its keyframes.

A file has one header. Videos of different encoders can follow one another in it only if each
keyframe brings the parameter sets that it was encoded with.
"""

from collections.abc import Iterator
from typing import Any

import av
from av.video.codeccontext import VideoCodecContext

_H264_SPS, _HEVC_SPS, _AV1_SEQUENCE_HEADER = 7, 33, 1


class ParameterSets:
    """Of one video, as ISO/IEC 14496-15 and AV1's binding to MP4 lay them out."""

    def __init__(self, decoder: VideoCodecContext) -> None:
        self._codec, self._header = decoder.codec.canonical_name, decoder.extradata or b""
        # In H.264 and HEVC, each NAL unit of a packet follows its length.
        place = {"h264": 4, "hevc": 21}.get(self._codec)
        self.length_bytes = (self._header[place] & 3) + 1 if place else 0
        self._sets = list(self._from_header()) if place else []

    def standing_alone(self, packet: "av.Packet[Any]", length_bytes: int) -> "av.Packet[Any]":
        """The packet for a file with another header, whose lengths have `length_bytes`."""
        if not packet.is_keyframe and length_bytes == self.length_bytes:
            return packet
        content = bytes(packet)
        if self._codec == "av1":
            has_own = content[0] >> 3 & 15 == _AV1_SEQUENCE_HEADER
            content = content if has_own else self._header[4:] + content
        else:
            units = list(self._units(content))
            if packet.is_keyframe and not any(map(self._is_sps, units)):
                units = self._sets + units
            content = b"".join(len(unit).to_bytes(length_bytes) + unit for unit in units)
        # Decoders read past a packet's end, so it must be FFmpeg's own padded buffer.
        copy: av.Packet[Any] = av.Packet(len(content))
        copy.update(content)
        copy.is_keyframe = packet.is_keyframe
        return copy

    def _is_sps(self, unit: bytes) -> bool:
        return unit[0] & 31 == _H264_SPS if self._codec == "h264" else unit[0] >> 1 == _HEVC_SPS

    def _units(self, content: bytes) -> Iterator[bytes]:
        end = 0
        while (start := end + self.length_bytes) < len(content):
            end = start + int.from_bytes(content[end:start])
            if end > start:
                yield content[start:end]

    def _from_header(self) -> Iterator[bytes]:
        """They stand in lists, each after its count."""
        header, is_h264 = self._header, self._codec == "h264"
        at, lists = (5, 2) if is_h264 else (23, header[22])
        for number in range(lists):
            if is_h264:
                count, at = header[at] & (255 if number else 31), at + 1
            else:
                count, at = int.from_bytes(header[at + 1 : at + 3]), at + 3
            for _ in range(count):
                size = int.from_bytes(header[at : at + 2])
                yield header[at + 2 : at + 2 + size]
                at += 2 + size
