"""The PNG and JPEG pictures that some LeRobot datasets keep in their parquet files."""

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.video.opening import MAX_PIXELS

_MARKS = {"png": (b"\x89PNG\r\n\x1a\n", b"IEND"), "jpeg": (b"\xff\xd8\xff", b"\xff\xd9")}
_TAIL_BYTES = 4096  # some cameras pad a picture after its end


def image_codec(path: AnyPath, cell: bytes | None, place: str = "A row") -> str:
    """Checks both ends of a picture without decoding it. `place` names it in messages."""
    if not cell:
        raise _unreadable(path, f"{place} holds no picture: it is blank, or only names a file.")
    for codec, (start, end) in _MARKS.items():
        if cell.startswith(start):
            if end not in cell[-_TAIL_BYTES:]:
                raise _unreadable(path, f"{place} holds a picture that is cut off.")
            return codec
    raise _unreadable(path, f"{place} holds neither a PNG nor a JPEG picture.")


def decode_image(
    path: AnyPath, cell: bytes | None, place: str = "A row", *, halvings: int = 0
) -> VideoFrame:
    """A JPEG is quicker to decode with its sides halved up to three times. All of it is read."""
    codec = image_codec(path, cell, place)
    decoder = av.CodecContext.create("mjpeg" if codec == "jpeg" else codec, "r")
    assert isinstance(decoder, VideoCodecContext)
    decoder.thread_count = 1
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "crccheck+explode"}
    if halvings and codec == "jpeg":
        decoder.options["lowres"] = str(halvings)
    try:
        [frame] = decoder.decode(av.Packet(cell))
    except (av.FFmpegError, ValueError):
        cause = f"{place} holds a picture that is damaged, or has over {MAX_PIXELS:,} pixels."
        raise _unreadable(path, cause) from None
    return frame


def _unreadable(path: AnyPath, cause: str) -> BadInput:
    return BadInput("image_unreadable", path, cause, "Write the file again, with its pictures.")
