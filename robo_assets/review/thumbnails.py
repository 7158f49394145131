"""Pictures as the browser gets them."""

import base64

import cv2

from robo_assets.readers.base import Picture

THUMBNAIL_HEIGHT = 160
THUMBNAIL_WIDTH = 256


def as_jpeg(
    rgb: Picture, height: int = THUMBNAIL_HEIGHT, width: int = THUMBNAIL_WIDTH, quality: int = 80
) -> bytes:
    """No larger than that."""
    scale = min(1, height / max(rgb.shape[0], 1), width / max(rgb.shape[1], 1))
    size = max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))
    bgr = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def as_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
