"""Which raw frames and rows an exported episode holds.

Each stream of an episode lies in one file of the export, from the frame `start` on.
"""

from collections.abc import Sequence

from robo_assets.core.manifest import Frames
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import rows_of
from robo_assets.sets.index import Member, SetIndex, camera_key, feature_key


def camera_frames(member: Member, camera: Stream, start: int = 0) -> Frames:
    return _frames(camera_key(camera.name), start, member, camera, member.positions(camera))


def signal_frames(index: SetIndex, member: Member, start: int = 0) -> list[Frames]:
    """Of each of the set's signals that was recorded. A column that the set adds has no raw row."""
    recorded = member.episode.signals
    signals = [recorded[name] for name in index.features if name in recorded]
    return [
        _frames(feature_key(one.name), start, member, one, rows_of(one, member.source_steps))
        for one in signals
    ]


def _frames(key: str, start: int, member: Member, raw: Stream, places: Sequence[int]) -> Frames:
    first, count = places[0], len(places)
    are_consecutive = list(places) == list(range(first, first + count))
    listed = None if are_consecutive else list(places)
    return Frames(key, start, count, member.episode.id, raw.path, first, listed)
