"""Which raw frames and rows an exported episode holds.

Each stream of an episode lies in one file of the export, from the frame `start` on.
"""

from msgspec.structs import replace

from robo_assets.core.manifest import Frames
from robo_assets.episode.stream import Stream
from robo_assets.sets.index import Member, SetIndex, camera_key
from robo_assets.sets.lineage import lineage, signal_lineage


def camera_frames(member: Member, camera: Stream, start: int = 0) -> list[Frames]:
    key = camera_key(camera.name)
    ranges = lineage(key, start, member.episode.id, camera, member.positions(camera))
    return [replace(one, segment=member.segment) for one in ranges]


def signal_frames(index: SetIndex, member: Member, start: int = 0) -> list[Frames]:
    """Of each of the set's signals that was recorded. A column that the set adds has no raw row."""
    episode, frames = member.episode, []
    for signal in (episode.signals[name] for name in index.features if name in episode.signals):
        frames += signal_lineage(episode.id, member, signal, start)
    return [replace(one, segment=member.segment) for one in frames]
