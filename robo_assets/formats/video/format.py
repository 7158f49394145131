"""What the videos in one file must share, as a reader sets itself up only once for it."""

import re

from msgspec import Struct

BT709, BT601 = 1, 6  # code points of ITU-T H.273


class VideoFormat(Struct, frozen=True, gc=False):
    codec: str = "h264"
    pixel_format: str = "yuv420p"
    matrix: int = BT601  # also of untagged video
    full_range: bool = False


def is_deep_grey(pixel_format: str) -> bool:
    """One channel of more than 8 bits, as depth has."""
    return bool(re.fullmatch(r"gray1[0-6][lb]e", pixel_format))
