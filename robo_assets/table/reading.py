"""Reads the episode table: as SQL over its shards, or as the episodes that they describe."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.names import sql_literal
from robo_assets.core.shard import Shard, read_parquet, select
from robo_assets.episode.record import Episode, relocated
from robo_assets.table.columns import Columns, from_json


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
    rows = select(shards, "episode_id, recorded_success")
    return {episode_id for episode_id, success in rows if success is False}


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


def decoded(home: Home, stored: StoredEpisode, row: EpisodeRow) -> Episode:
    """With absolute paths, and with what only its row knows."""
    episode = relocated(msgspec.json.decode(stored.episode, type=Episode), home.absolute_text)
    metadata = msgspec.json.decode(stored.metadata)
    return replace(episode, id=row.episode_id, content_hash=row.content_hash, metadata=metadata)
