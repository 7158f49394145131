"""Reads the episode table: as SQL over its shards, or as the episodes that they describe."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.names import sql_literal
from robo_assets.core.shard import Shard, read_parquet, select
from robo_assets.episode.record import Episode, relocated
from robo_assets.table.columns import Columns, from_json

R = TypeVar("R", bound=msgspec.Struct)

# The fields that are usually the same from one episode to the next.
_OF_A_LOCATOR = ("reader", "options")
_OF_A_STREAM = ("name", "recorded_as", "shape", "names", "parts", "texts", "video_format")
_OF_AN_EPISODE = ("task", "broken_cameras", "lacks", "left_out", "conventions", "dataset_fields")


def rows_in_place(listings: Sequence[tuple[Shard, Mapping[str, str]]], columns: Columns) -> str:
    """The SQL that reads these shards where they lie. Each comes with further columns' values.

    Of `columns` it gives those that the shards have: a later release may measure more.
    """
    shards = list({shard.hash: shard for shard, _ in listings}.values())
    further = [{"shard": shard.file_name, **values} for shard, values in listings]
    names = ", ".join(map(sql_literal, [*columns, *listings[0][1]]))
    return f"""
        SELECT COLUMNS(lambda name: name IN ({names}))
        FROM (SELECT *, parse_filename(filename) AS shard FROM {read_parquet(shards)})
        JOIN ({rows_of_values(further, dict.fromkeys(further[0], "VARCHAR"))}) USING (shard)
    """


def rows_of_values(values: Sequence[Mapping[str, Any]], columns: Columns) -> str:
    """The SQL that gives these rows."""
    return from_json(sql_literal(msgspec.json.encode(values).decode()), columns)


class StoredEpisode(NamedTuple):
    """As JSON."""

    episode: str
    metadata: str = "{}"


def stored_episodes(manifest: Manifest) -> dict[str, StoredEpisode]:
    """Each `Episode` that the manifest's shards describe, by id."""
    rows = select(manifest.shards, "episode_id, episode, metadata")
    return {name: StoredEpisode(text, metadata) for name, text, metadata in rows if text}


def recorded_failures(tables: Sequence[Manifest]) -> set[str]:
    """The ids of the episodes that their recordings mark as failed."""
    shards = [shard for table in tables for shard in table.shards]
    return {episode_id for (episode_id,) in select(shards, "episode_id", "NOT recorded_success")}


def trajectory_hashes_of(
    ids: Collection[str], tables: Sequence[Manifest]
) -> list[tuple[str, str | None]]:
    """Each of these ids that the tables' shards have, with its hash."""
    shards = [shard for table in tables for shard in table.shards]
    listed = f"episode_id IN (SELECT unnest([{', '.join(map(sql_literal, ids))}]))"
    return select(shards, "episode_id, trajectory_hash", listed)


def used_elsewhere(built: Sequence[Manifest]) -> set[str]:
    """The ids of episodes that one of these builds leaves out, and another uses.

    Only partitions of one name can list the same episode, so it rarely has to open a shard.
    """
    namesakes = defaultdict(list)
    for manifest in built:
        if manifest.num_episodes:
            namesakes[manifest.variant_and_name[1]].append(manifest)
    used: set[str] = set()
    for group in namesakes.values():
        left_out = {episode_id for manifest in group for episode_id in manifest.left_out}
        for manifest in group:
            if others := left_out - manifest.left_out.keys():
                used |= others & {row.episode_id for row in manifest.episodes}
    return used


class Repeats:
    """Keeps one copy of what the episodes of a table repeat, as a set holds all of them at once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bytes], Any] = {}

    def shared(self, record: R, names: Sequence[str], **changes: Any) -> R:
        """Values are compared as they are encoded, where 1 is not 1.0 and order counts."""
        for name in names:
            value = getattr(record, name)
            changes[name] = self._known.setdefault((name, msgspec.msgpack.encode(value)), value)
        return replace(record, **changes)


def decoded(home: Home, stored: StoredEpisode, row: EpisodeRow, repeats: Repeats) -> Episode:
    """With absolute paths, and with what only its row knows."""
    episode = msgspec.json.decode(stored.episode, type=Episode)
    absolute = cache(home.absolute_text)
    streams = [
        repeats.shared(stream, _OF_A_STREAM, data=repeats.shared(stream.data, _OF_A_LOCATOR))
        for stream in relocated(episode, absolute).streams
    ]
    return repeats.shared(
        episode,
        _OF_AN_EPISODE,
        id=row.episode_id,
        content_hash=row.content_hash,
        streams=streams,
        metadata=msgspec.json.decode(stored.metadata),
    )
