"""Which raw frames, rows or messages a run of an output's frames comes from."""

from collections.abc import Sequence

from robo_assets.core.manifest import Frames
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import messages_of, rows_of
from robo_assets.sets.index import Member, feature_key


def lineage(
    key: str,
    start: int,
    episode_id: str,
    raw: Stream,
    positions: Sequence[int],
    places: Sequence[int] | None = None,
) -> list[Frames]:
    """Of the output's stream `key` from the frame `start` on, which shows these positions.

    `places` are their frames or rows in the raw file, if they are other numbers. A stream of a bag
    has a range for each of its topics and files.
    """
    if runs := messages_of(raw, positions):
        return [
            _frames(key, start + run.offset, episode_id, run.path, run.numbers, run.topic)
            for run in runs
        ]
    return [_frames(key, start, episode_id, raw.path, positions if places is None else places)]


def signal_lineage(episode_id: str, member: Member, signal: Stream, start: int) -> list[Frames]:
    positions, rows = member.positions(signal), rows_of(signal, member.source_steps)
    return lineage(feature_key(signal.name), start, episode_id, signal, positions, rows)


def _frames(
    key: str, start: int, episode_id: str, path: str, places: Sequence[int], topic: str = ""
) -> Frames:
    first, count = places[0], len(places)
    are_consecutive = list(places) == list(range(first, first + count))
    listed = None if are_consecutive else list(places)
    return Frames(key, start, count, episode_id, path, first, listed, topic)
