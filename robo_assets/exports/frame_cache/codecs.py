"""A picture, or an episode's rows, as one record."""

from collections.abc import Mapping
from typing import Any

import imagecodecs
import msgspec
import numpy as np
from numpy.typing import NDArray

_JPEG_QUALITY = 95


def encode_picture(picture: NDArray[np.uint8], codec: str) -> bytes:
    """`picture` is (H, W, 3), RGB."""
    if codec == "jpeg":
        return bytes(imagecodecs.jpeg8_encode(picture, level=_JPEG_QUALITY, subsampling="420"))
    return bytes(imagecodecs.qoi_encode(picture))


def decode_picture(record: bytes, codec: str) -> NDArray[np.uint8]:
    return imagecodecs.jpeg8_decode(record) if codec == "jpeg" else imagecodecs.qoi_decode(record)


def encode_depth_record(depth: NDArray[Any]) -> bytes:
    """Exact, whatever the cache's codec."""
    return bytes(imagecodecs.zstd_encode(encode_rows({"": depth}), level=1))


def decode_depth_record(record: bytes) -> NDArray[Any]:
    return decode_rows(bytes(imagecodecs.zstd_decode(record)))[""]


def encode_rows(rows: Mapping[str, NDArray[Any]]) -> bytes:
    return msgspec.msgpack.encode(
        [
            (name, a.dtype.str, a.shape, a.tolist() if a.dtype == object else a.tobytes())
            for name, a in rows.items()
        ]
    )


def decode_rows(record: bytes) -> dict[str, NDArray[Any]]:
    return {
        name: np.frombuffer(values, dtype).reshape(shape)
        if isinstance(values, bytes)
        else np.array(values, object)
        for name, dtype, shape, values in msgspec.msgpack.decode(record)
    }
