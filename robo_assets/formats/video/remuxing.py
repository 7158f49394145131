"""Moving a run of a video's frames into an MP4 of its own, without decoding them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
import xxhash
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from robo_assets.core.findings import AnyPath
from robo_assets.formats.video.encoding import exact_rate
from robo_assets.formats.video.keyframes import can_follow_any_video
from robo_assets.formats.video.opening import MAX_REORDER, decoding, open_video
from robo_assets.formats.video.probing import VideoInfo

_ON_TIME_SECONDS = 1e-5


@dataclass(frozen=True)
class Cut:
    """Frames that decode without any other."""

    frames: range
    order: list[int]  # their positions, as the packets come
    is_whole_file: bool  # and the file is an MP4 that holds nothing else

    @property
    def delay(self) -> int:
        """The most frames by which a packet comes after its picture's turn."""
        return max(number - (at - self.frames.start) for number, at in enumerate(self.order))


def find_cut(path: AnyPath, video: VideoInfo, wanted: range) -> Cut | None:
    """The fewest frames that hold `wanted`, or None if they lean on frames outside any such run."""
    earlier = video.keyframes[video.keyframes <= wanted.start]
    if not (video.timed and len(earlier)):
        return None
    start, order, last = int(earlier[-1]), list[int](), wanted.stop - 1
    later = video.keyframes[video.keyframes >= wanted.stop]
    if video.codec == "av1":  # a packet may hide any later frame up to the next keyframe
        last = int(later[0]) - 1 if len(later) else video.num_frames - 1
    container, stream = open_video(path, sniff=False)
    with container, decoding(path):
        for position, packet in _packets(container, stream, video, start):
            is_open = not order and not can_follow_any_video(stream.codec_context, packet)
            if position is None or position < start or is_open or packet.is_corrupt:
                return None
            order.append(position)
            last = max(last, position)
            if len(order) == last + 1 - start:
                # A decoder that starts at such a last keyframe, and skips the frames that lead it,
                # loses the first frames of a video that is joined on.
                if video.codec == "hevc" and position != last and last in video.keyframes:
                    return None
                alone = container.format.name.startswith("mov") and len(container.streams) == 1
                is_whole = len(order) == video.num_frames == stream.frames and not video.findings
                return Cut(range(start, last + 1), order, alone and is_whole)
    return None


def is_on_time(video: VideoInfo, fps: float) -> bool:
    """Whether frame n is shown at n / fps."""
    return bool(np.abs(video.seconds - np.arange(video.num_frames) / fps).max() < _ON_TIME_SECONDS)


def remux(source: AnyPath, video: VideoInfo, cut: Cut, target: AnyPath, fps: float) -> None:
    """Writes the cut's packets at a constant rate from time 0."""
    start, tick = cut.frames.start, 1 / exact_rate(fps)
    delay = cut.delay
    container, stream = open_video(source)
    with container, av.open(f"file:{os.path.abspath(target)}", "w", format="mp4") as output:  # noqa: TID251
        copy = output.add_stream_from_template(stream, opaque=True)
        copy.time_base = tick
        packets = _packets(container, stream, video, start)
        for number, (position, (_, packet)) in enumerate(zip(cut.order, packets, strict=False)):
            packet.stream, packet.time_base = copy, tick
            packet.pts, packet.dts, packet.duration = position - start, number - delay, 1
            output.mux(packet)


def packet_hashes(path: AnyPath, video: VideoInfo) -> NDArray[np.uint64]:
    """Of each frame's packet, by position, seeded with the decoder's setup."""
    hashes = np.zeros(video.num_frames, np.uint64)
    container, stream = open_video(path, sniff=False)
    seed = xxhash.xxh3_64_intdigest(stream.codec_context.extradata or b"")
    with container, decoding(path):
        for packet in container.demux(stream):
            if (position := _position(video, packet)) is not None:
                hashes[position] = xxhash.xxh3_64_intdigest(memoryview(packet), seed)
    return hashes


def _packets(
    container: InputContainer, stream: VideoStream, video: VideoInfo, keyframe: int
) -> Iterator[tuple[int | None, "av.Packet[Any]"]]:
    """From that keyframe on, each with its position, or None if it is never shown."""
    if keyframe > MAX_REORDER:  # containers index by decoding time, which runs ahead
        container.seek(int(video.pts[keyframe - MAX_REORDER]), stream=stream)
    started = False
    for packet in container.demux(stream):
        started |= packet.pts == video.pts[keyframe]
        if started and packet.size:
            yield _position(video, packet), packet


def _position(video: VideoInfo, packet: "av.Packet[Any]") -> int | None:
    if packet.pts is None or packet.is_discard or not packet.size:
        return None
    position = int(np.searchsorted(video.pts, packet.pts))
    return position if position < video.num_frames and video.pts[position] == packet.pts else None
