"""The pictures and depth maps in messages: raw, as JPEG or PNG, or as `compressedDepth`."""

import base64
import re
import struct
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.formats.bags.fields import members
from robo_assets.formats.bags.rvl import decode_rvl
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.values import DepthMap

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

VIDEO_CODECS = {"h264": "h264", "h265": "hevc", "hevc": "hevc", "vp9": "vp9", "av1": "libdav1d"}

# By ROS's name: the type of a value, how many a pixel has, and OpenCV's conversion to RGB.
_RAW: dict[str, tuple[str, int, str | None]] = {
    "rgb8": ("u1", 3, None),
    "bgr8": ("u1", 3, "BGR2RGB"),
    "8uc3": ("u1", 3, None),
    "rgba8": ("u1", 4, "RGBA2RGB"),
    "bgra8": ("u1", 4, "BGRA2RGB"),
    "rgb16": ("u2", 3, None),
    "bgr16": ("u2", 3, "BGR2RGB"),
    "mono8": ("u1", 1, "GRAY2RGB"),
    "8uc1": ("u1", 1, "GRAY2RGB"),
    "yuv422": ("u1", 2, "YUV2RGB_UYVY"),
    "uyvy": ("u1", 2, "YUV2RGB_UYVY"),
    "yuv422_yuy2": ("u1", 2, "YUV2RGB_YUY2"),
    "yuyv": ("u1", 2, "YUV2RGB_YUY2"),
    "bayer_rggb8": ("u1", 1, "BayerRGGB2RGB"),
    "bayer_bggr8": ("u1", 1, "BayerBGGR2RGB"),
    "bayer_gbrg8": ("u1", 1, "BayerGBRG2RGB"),
    "bayer_grbg8": ("u1", 1, "BayerGRBG2RGB"),
    "16uc1": ("u2", 1, None),
    "mono16": ("u2", 1, None),
    "32fc1": ("f4", 1, None),
}
# REP 118 gives the units. `mono16` may also be infrared, so it has none.
_DEPTH = {
    "16uc1": DepthFormat("uint16", "mm"),
    "mono16": DepthFormat("uint16"),
    "32fc1": DepthFormat("float32", "m"),
}
_DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, and two factors


class Image(NamedTuple):
    """The fields that ROS's and Foxglove's messages of pictures share."""

    form: Literal["raw", "compressed", "video"]
    format: str  # its `encoding` or its `format`, in lower case
    data: Any
    height: int = 0
    width: int = 0
    step: int = 0  # the bytes from one row to the next
    is_bigendian: bool = False

    @property
    def depth(self) -> DepthFormat | None:
        """None for a picture in colours or greys."""
        from robo_assets.formats.depth.images import holds_depth

        stated = _DEPTH.get(self.format.partition(";")[0].strip())
        if self.form != "compressed" or "compresseddepth" in self.format:
            return stated
        # A plain PNG holds whole numbers, whatever the camera gave.
        if stated and stated.dtype == "uint16":
            return stated
        return DepthFormat() if holds_depth(bytes(self.data)) else None

    @property
    def may_be_bgr(self) -> bool:
        """ROS's decoder swaps a JPEG that is "compressed rgb8", but other writers do not."""
        return self.format == "8uc3" or bool(re.search(r"compressed rgb", self.format))


def image_in(message: Any) -> Image | None:
    """None for a message of another kind. JSON has the bytes in base64."""
    fields = members(message) or {}
    data, sides = fields.get("data"), [fields.get(name) for name in ("height", "width", "step")]
    if not isinstance(data, np.ndarray | bytes | str):
        return None
    if isinstance(encoding := fields.get("encoding"), str):
        if all(isinstance(side, int) for side in sides):
            is_bigendian = bool(fields.get("is_bigendian"))
            return Image("raw", encoding.lower(), _bytes(data), *sides, is_bigendian)  # type: ignore[call-arg, arg-type]
    elif isinstance(name := fields.get("format"), str):
        form: Literal["video", "compressed"]
        form = "video" if name.lower() in VIDEO_CODECS else "compressed"
        return Image(form, name.lower(), _bytes(data))
    return None


def _bytes(data: Any) -> Any:
    try:
        return base64.b64decode(data, validate=True) if isinstance(data, str) else data
    except ValueError:
        return b""  # which no decoder takes for a picture


def compressed_frame(path: str, image: Image, place: str, halvings: int = 0) -> "VideoFrame":
    from robo_assets.formats.lerobot.images import decode_image

    if image.format.startswith("bayer") and not image.format.endswith("bgr8"):
        raise _unreadable(path, f"{place} is a compressed Bayer mosaic, which is not read.")
    return decode_image(path, bytes(image.data), place, halvings=halvings)


def raw_picture(path: str, image: Image, place: str) -> NDArray[Any]:
    """(H, W, 3) in RGB."""
    import cv2

    pixels = _raw_values(path, image, place)
    if not (conversion := _RAW[image.format][2]):
        return pixels
    try:
        return np.asarray(cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}")))
    except cv2.error:
        cause = f"{place} is {image.width} x {image.height}, which {image.format} cannot be."
        raise _unreadable(path, cause) from None


def depth_map(path: str, image: Image, place: str) -> DepthMap:
    from robo_assets.formats.depth.images import decode_depth

    if image.form == "raw":
        return _raw_values(path, image, place)[..., 0]
    data = bytes(image.data)
    if "compresseddepth" not in image.format:
        return decode_depth(path, data, place)
    packed = data[_DEPTH_HEADER.size :]
    if not image.format.endswith("rvl"):
        codes = decode_depth(path, packed, place)
    elif (unpacked := decode_rvl(packed)) is not None:
        codes = unpacked
    else:
        raise _unreadable(path, f"{place} holds damaged RVL.")
    if not image.format.startswith("32fc1"):
        return codes
    # Metres are stored as their inverse, and 0 stands for no reading.
    _, factor, offset = map(np.float32, _DEPTH_HEADER.unpack_from(data))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(codes > 0, factor / (codes.astype(np.float32) - offset), np.float32("nan"))


def _raw_values(path: str, image: Image, place: str) -> NDArray[Any]:
    """(H, W, channels), without the bytes that pad its rows."""
    if image.format not in _RAW:
        cause = f"{place} has the encoding {image.format!r}. Those of {', '.join(_RAW)} are read."
        raise _unreadable(path, cause)
    name, channels, _ = _RAW[image.format]
    dtype = np.dtype(name).newbyteorder(">" if image.is_bigendian else "<")
    row_bytes = image.width * channels * dtype.itemsize
    fits = 0 < row_bytes <= image.step and 0 < image.height * image.step == len(image.data)
    if not fits:
        cause = (
            f"{place} has {len(image.data):,} bytes in rows of {image.step:,}, which is not "
            f"{image.width} x {image.height} of {image.format}."
        )
        raise _unreadable(path, cause)
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row_bytes]
    return np.array(rows.view(dtype).reshape(image.height, image.width, channels), name)


def _unreadable(path: str, cause: str) -> BadInput:
    remedy = "Record it in another form, or leave that camera out of the mapping."
    return BadInput("image_unreadable", path, cause, remedy)
