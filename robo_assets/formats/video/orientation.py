"""How a player turns and mirrors a video."""

from math import atan2, degrees

import numpy as np
from av.video.frame import VideoFrame


def orientation(frame: VideoFrame) -> tuple[int, bool]:
    """The turn in degrees counterclockwise, and whether left and right then change places."""
    rotation, mirrored = frame.rotation, False
    try:
        matrix = frame.side_data.get("DISPLAYMATRIX")
    except ValueError:  # PyAV does not know all that FFmpeg attaches to a frame
        matrix = None
    if matrix is not None:
        a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
        if mirrored := a * d < b * c:  # FFmpeg's own angle takes the mirror for a turn
            rotation = round(degrees(-atan2(b, -a)))
    return rotation % 360 if rotation % 90 == 0 else 0, mirrored
