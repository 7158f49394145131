"""The camera and the frames or rows that a finding speaks of.

They are read from its message, which is all that the records of earlier builds hold.
"""

import re
from collections.abc import Sequence

from robo_assets.episodes.stream import Stream

_NUMBER = r"(\d+(?:,\d{3})*)"


def named_camera(cameras: Sequence[Stream], path: str, text: str) -> Stream | None:
    """`path` is the finding's, absolute. Where cameras share that file, the text decides."""

    def evidence(camera: Stream) -> tuple[bool, bool]:
        return camera.path == path, bool(re.search(rf"\b{re.escape(camera.name)}\b", text))

    return max((camera for camera in cameras if any(evidence(camera))), key=evidence, default=None)


def named_frames(text: str) -> tuple[int, int] | None:
    """The first and the last, counted from the episode's first frame in its file."""
    return _span("frame", text)


def named_rows(text: str) -> tuple[int, int] | None:
    return _span("row", text)


def _span(noun: str, text: str) -> tuple[int, int] | None:
    if not (found := re.search(rf"\b{noun} {_NUMBER}(?: to {_NUMBER})?", text)):
        return None
    return int(found[1].replace(",", "")), int((found[2] or found[1]).replace(",", ""))
