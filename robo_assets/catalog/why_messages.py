"""The topic and the stamp of each message that a frame's lineage names."""

from collections.abc import Iterator

import msgspec

from robo_assets.catalog.queries import Answer
from robo_assets.core.home import Home
from robo_assets.episode.record import Episode
from robo_assets.readers.episode_reader import messages_of
from robo_assets.records import manifests
from robo_assets.table.reading import stored_episodes

TOPIC = "source_topic"

_Message = tuple[str, str, int]  # its file, its topic, and its number there


def with_stamps(home: Home, lineage: Answer) -> Answer:
    """`lineage` has rows of `frame_lineage`, of one frame. Only those of bags keep their topic."""
    rows = [dict(zip(lineage.columns, row, strict=True)) for row in lineage.rows]
    if not any(row[TOPIC] for row in rows):
        columns = [name for name in lineage.columns if name != TOPIC]
        return Answer(columns, [tuple(row[name] for name in columns) for row in rows])
    stamps = dict(_stamps(home, rows[0]["materialization_id"], rows[0]["episode_id"]))
    stamped = [
        (*row.values(), stamps.get((row["source_path"], row[TOPIC], row["source_frame"])))
        for row in rows
    ]
    return Answer([*lineage.columns, "stamp_ns"], stamped)


def _stamps(home: Home, build: str, episode_id: str) -> Iterator[tuple[_Message, int]]:
    """By the episode table that the build stood on, so the bag itself is not needed."""
    for entry in manifests.with_ancestors(home, [build]):
        manifest = manifests.read_manifest(entry.path)
        if manifest.shards and (stored := stored_episodes(manifest).get(episode_id)):
            episode = msgspec.json.decode(stored.episode, type=Episode)
            for stream in episode.streams:
                positions = list(map(stream.position, range(episode.num_steps or 0)))
                for run in messages_of(stream, positions):
                    messages = ((run.path, run.topic, number) for number in run.numbers)
                    yield from zip(messages, run.stamps_ns, strict=True)
