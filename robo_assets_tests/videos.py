"""Videos as editors and failed copies leave them."""

import shutil
import struct
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest

from robo_assets.samples.scene import draw
from robo_assets.samples.video import write_video


def numbered_video(path, numbers, height=64, width=80, **options):
    write_video(path, (draw(number, height, width) for number in numbers), **options)
    return path


def stream_copy(source, target, *, retime=None, **opening):
    """Copies the packets. `retime` maps a time in frames of 1/30 s."""
    with av.open(source) as old, av.open(target, "w", **opening) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if not packet.size:
                continue
            if retime:
                frame = round(1 / (30 * packet.time_base))
                packet.pts, packet.dts = (
                    round(retime(stamp / frame) * frame) for stamp in (packet.pts, packet.dts)
                )
            packet.stream = stream
            new.mux(packet)
    return target


def ffmpeg(*arguments):
    """Runs the program, and gives what it writes to its output."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg on PATH")
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def set_orientation(path, degrees=0, mirrored=False):
    """Has an MP4 turned counterclockwise for display, and then mirrored from left to right."""
    cos, sin = (round(part(np.radians(degrees))) << 16 for part in (np.cos, np.sin))
    side = -1 if mirrored else 1
    matrix = struct.pack(">5i", side * cos, -sin, 0, side * sin, cos)
    overwrite(path, Path(path).read_bytes().rindex(b"tkhd") + 44, matrix)
    return path


def packet_spans(path):
    """Where each packet's bytes start and end, in the file's order."""
    with av.open(path) as container:
        return [(one.pos, one.pos + one.size) for one in container.demux(video=0) if one.size]


def overwrite(path, start, data):
    content = bytearray(Path(path).read_bytes())
    content[start : start + len(data)] = data
    Path(path).write_bytes(content)
