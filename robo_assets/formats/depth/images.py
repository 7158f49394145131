"""A depth map as one exact picture: a 16-bit PNG, or a TIFF of float32."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.depth.values import DepthMap

_FORMATS = ("PNG", "TIFF")
_DEEP_MODES = ("I;16", "I;16B", "I", "F")
_DAMAGE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def holds_depth(image: bytes | None) -> bool:
    """Whether it has one channel of more than 8 bits."""
    return _mode(image) in _DEEP_MODES


def holds_colour(image: bytes | None) -> bool:
    return _mode(image, ("PNG", "JPEG")) in ("RGB", "RGBA", "P")


def _mode(image: bytes | None, formats: tuple[str, ...] = _FORMATS) -> str | None:
    """Nothing is decoded."""
    with suppress(*_DAMAGE), Image.open(io.BytesIO(image or b""), formats=formats) as opened:
        return opened.mode
    return None


def decode_depth(path: AnyPath, image: bytes | None, place: str) -> DepthMap:
    """As uint16 or float32. `place` names it in messages."""
    remedy = "Write the file again, or leave that camera out with `ignore`."
    try:
        with Image.open(io.BytesIO(image or b""), formats=_FORMATS) as opened:
            if opened.mode in (*_DEEP_MODES, "L"):
                return np.array(opened, np.float32 if opened.mode in ("I", "F") else np.uint16)
            cause = f"{place} holds a picture in {opened.mode}, and depth has one channel."
    except _DAMAGE:
        cause = f"{place} is damaged, or holds no depth map as a PNG or a TIFF picture."
    raise BadInput("image_unreadable", path, cause, remedy)


def decode_float_png(path: AnyPath, image: bytes, place: str) -> DepthMap:
    """tensorflow-datasets stores the four bytes of each float32 as the channels of a PNG."""
    with suppress(*_DAMAGE), Image.open(io.BytesIO(image), formats=["PNG"]) as opened:
        if opened.mode == "RGBA":
            return np.array(opened).view("<f4")[..., 0]
    cause = f"{place} is damaged, or is no PNG with the bytes of a float in each pixel."
    raise BadInput("image_unreadable", path, cause, "Leave that camera out with `ignore`.")


def encode_float_png(depth: DepthMap) -> bytes:
    channels, buffer = np.ascontiguousarray(depth, "<f4")[..., None].view(np.uint8), io.BytesIO()
    Image.fromarray(channels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def encode_depth(depth: DepthMap) -> bytes:
    image, buffer = Image.fromarray(np.ascontiguousarray(depth)), io.BytesIO()
    if depth.dtype == np.uint16:
        image.save(buffer, "PNG", compress_level=1)
    else:
        image.save(buffer, "TIFF", compression="tiff_adobe_deflate")
    return buffer.getvalue()
