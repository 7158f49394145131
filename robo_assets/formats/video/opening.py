"""Opening a video safely, and naming what is wrong with one that cannot be played."""

import errno
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.core.names import counted
from robo_assets.formats.video.keyframes import is_recovery_point, lenient
from robo_assets.storage import local_path, open_file
from robo_assets.storage.files import check_file, reading

MAX_PIXELS = 8192 * 8192
MAX_REORDER = 16  # frames; the limit of H.264 and HEVC


_OPTIONS = {
    # FFmpeg goes by content, so a playlist named .mp4 would have it open other files or URLs.
    "format_whitelist": "mov,matroska,avi,mpegts,ivf,h264,hevc",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_PIXELS),
}
# PyAV 19 takes tags in any encoding by itself, and refuses the option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
_PLAYLISTS = (b"ffconcat", b"#EXTM3U", b"<?xml", b"<MPD", b"v=0")
_MACHINE_FAULTS = (errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE, errno.EACCES)
COPY_AGAIN = "Copy the video again."


def open_video(
    path: AnyPath, *, sniff: bool = True, parse: bool = True
) -> tuple[InputContainer, VideoStream]:
    """The container, which the caller closes, and its first video stream, set to one thread.

    Without `sniff` FFmpeg decodes nothing while it opens the file. That is ten times quicker,
    but the stream then describes itself from the header alone. Without `parse` the packets
    are flagged as the container has them, whatever they hold.
    """
    check_file(path)
    options = {} if sniff else {"codec_whitelist": "none"}
    with reading(path), local_path(path) as local:
        try:
            container = av.open(  # noqa: TID251
                f"file:{os.path.abspath(local)}",
                options=_OPTIONS,
                container_options=options if parse else options | {"fflags": "+noparse+nofillin"},
                **_LENIENT_TAGS,
            )
        except av.FFmpegError as failure:
            raise_if_disk_fault(path, failure)
            raise unplayable(path, failure.strerror) from None
    try:
        return container, _video_stream(path, container)
    except BadInput:
        container.close()
        raise


@contextmanager
def decoding(path: AnyPath) -> Iterator[None]:
    """Turns FFmpeg's errors into BadInput, unless the disk is at fault."""
    try:
        yield
    except av.FFmpegError as failure:
        raise_if_disk_fault(path, failure)
        raise damaged(path, f"The decoder gave up ({failure.strerror}).") from None


def damaged(path: AnyPath, detail: str, frame: int | None = None) -> BadInput:
    failure = BadInput("video_damaged", path, f"The video is damaged. {detail}", COPY_AGAIN)
    return failure if frame is None else failure.at_frame(frame)


def packets_to_decode(
    container: InputContainer, stream: VideoStream, first_keyframe: int
) -> "tuple[Iterator[av.Packet[Any]], bool]":
    """Those from the first keyframe on, and whether the stream's decoder can stay strict."""
    packets = (
        packet
        for packet in islice(container.demux(stream), first_keyframe, None)
        if not packet.is_corrupt
    )
    head, decoder = list(islice(packets, 1)), stream.codec_context
    if not (strict := not any(is_recovery_point(decoder, packet) for packet in head)):
        decoder.options = lenient(decoder.options)
    return chain(head, packets), strict


def _video_stream(path: AnyPath, container: InputContainer) -> VideoStream:
    stream = next(iter(container.streams.video), None)
    if stream is None or stream.codec_context is None:
        raise unplayable(path, "no video stream in a known codec")
    decoder = stream.codec_context
    if decoder.width * decoder.height > MAX_PIXELS:
        cause = f"Its frames are {decoder.width} x {decoder.height}: over {MAX_PIXELS:,} pixels."
        raise BadInput("video_too_large", path, cause, "Scale the video down.")
    decoder.thread_count = 1
    # Left to itself a decoder paints over damage and carries on.
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    return stream


def missing_bytes(path: AnyPath) -> int:
    """How far an MP4's last box reaches past the end of the file."""
    with reading(path), open_file(path) as file:
        end, position = file.seek(0, os.SEEK_END), 0
        while position + 16 <= end:
            file.seek(position)
            size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
            size = long_size if size == 1 else size
            if size < 8 or not kind.isalnum():
                return 0
            position += size
    return max(position - end, 0)


def unplayable(path: AnyPath, reason: str | None) -> BadInput:
    head = check_file(path)
    if head.lstrip().startswith(_PLAYLISTS):
        cause = "This is a playlist that names other files, not a video."
        return BadInput("video_playlist", path, cause, "Put the video itself here.")
    if head[4:8] != b"ftyp":
        cause = f"It is not a readable MP4, MOV, Matroska, AVI or MPEG-TS video ({reason})."
    elif missing := missing_bytes(path):
        cause = f"The file is cut off: at least {counted(missing, 'byte')} are missing at its end."
        return BadInput("video_cut_off", path, cause, COPY_AGAIN)
    else:
        cause = f"This MP4 cannot be played ({reason}). Was its recorder stopped mid-write?"
    return BadInput("video_unreadable", path, cause, COPY_AGAIN)


def raise_if_disk_fault(path: AnyPath, failure: av.FFmpegError) -> None:
    if failure.errno in _MACHINE_FAULTS:
        # Demuxers also answer EIO for a file that ends early: only a real read can tell.
        with reading(path), open_file(path) as file:
            while file.read(1 << 20):
                pass
