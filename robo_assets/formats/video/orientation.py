"""How a player turns and mirrors a video."""

from math import atan2, degrees

import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.frame import VideoFrame


def orientation(frame: VideoFrame) -> tuple[int, bool]:
    """The turn in degrees counterclockwise, and whether left and right then change places."""
    rotation, mirrored = frame.rotation, False
    try:
        # `frame.side_data` would tie the frame into a cycle, which waits for the GC.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:  # PyAV does not know all that FFmpeg attaches to a frame
        matrix = None
    if matrix is not None:
        a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
        if mirrored := a * d < b * c:  # FFmpeg's own angle takes the mirror for a turn
            rotation = round(degrees(-atan2(b, -a)))
    return rotation % 360 if rotation % 90 == 0 else 0, mirrored
