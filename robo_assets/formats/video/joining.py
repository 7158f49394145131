"""Joining runs of frames from several MP4s into one, without decoding them."""

import os
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from typing import Any, NamedTuple

import av

from robo_assets.core.findings import AnyPath
from robo_assets.formats.video.encoding import exact_rate
from robo_assets.formats.video.opening import open_video
from robo_assets.formats.video.parameter_sets import ParameterSets


class Clip(NamedTuple):
    """Frames that decode without any other, in an MP4 whose frame n is shown at n / fps."""

    path: AnyPath
    frames: range


def join(clips: Sequence[Clip], target: AnyPath, fps: float, delay: int) -> None:
    """The clips share a `VideoFormat`. `delay` is the most frames by which any is reordered."""
    tick, written = 1 / exact_rate(fps), 0
    with av.open(f"file:{os.path.abspath(target)}", "w", format="mp4") as output:  # noqa: TID251
        container, model = open_video(clips[0].path)
        with container:
            stream = output.add_stream_from_template(model, opaque=True)
            length_bytes = ParameterSets(model.codec_context).length_bytes
        # The first clip's own bit rate would tell which file it happened to come from.
        stream.time_base, stream.codec_context.bit_rate = tick, 0
        for clip in _merged(clips):
            start = written
            for position, packet in _packets(clip, fps, length_bytes):
                packet.stream, packet.time_base = stream, tick
                packet.pts, packet.dts, packet.duration = start + position, written - delay, 1
                output.mux(packet)
                written += 1


def _merged(clips: Sequence[Clip]) -> list[Clip]:
    """Neighbours in one file are read in one go."""
    runs = [clips[0]]
    for clip in clips[1:]:
        path, frames = runs[-1]
        if (clip.path, clip.frames.start) == (path, frames.stop):
            runs[-1] = Clip(path, range(frames.start, clip.frames.stop))
        else:
            runs.append(clip)
    return runs


def _packets(clip: Clip, fps: float, length_bytes: int) -> Iterator[tuple[int, "av.Packet[Any]"]]:
    """In the order of decoding, each with its position in the clip."""
    container, stream = open_video(clip.path, sniff=False)
    assert stream.time_base
    ticks_per_frame = float(1 / (exact_rate(fps) * stream.time_base))
    parameter_sets = ParameterSets(stream.codec_context)
    with container:
        if clip.frames.start:  # a little early, so that no rounding passes the keyframe
            container.seek(int((clip.frames.start - 1) * ticks_per_frame), stream=stream)
        placed = (
            (round(packet.pts / ticks_per_frame) - clip.frames.start, packet)
            for packet in container.demux(stream)
            if packet.pts is not None
        )
        from_start = dropwhile(lambda pair: pair[0] != 0, placed)
        for position, packet in islice(from_start, len(clip.frames)):
            yield position, parameter_sets.standing_alone(packet, length_bytes)
