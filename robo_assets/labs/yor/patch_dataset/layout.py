"""The names in a patch-policy dataset, and what its jobs pass on."""

from typing import NamedTuple

from robo_assets.checks.check import WatchedCamera
from robo_assets.core.findings import Finding
from robo_assets.episode.record import PictureFormat
from robo_assets.episode.stream import Stream

OBSERVATIONS_GLOB = "obses/episode_*.pth"

# The two files of an episode's unit.
UNIT_OBSERVATIONS = "observations"  # uint8 (T, views, S, S, 3)
UNIT_STEPS = "steps"  # {"actions": float32 (T, 58), "frames": int64 (views, T)}


def observations_name(position: int) -> str:
    return OBSERVATIONS_GLOB.replace("*", f"{position:05d}")


class CameraReport(NamedTuple):
    """What a camera's job hands to its episode's, beside the file of its pictures."""

    stream: Stream
    picture: PictureFormat
    watched: WatchedCamera
    findings: list[Finding]
    library: str | None  # that decoded it, where another may give other pixels
