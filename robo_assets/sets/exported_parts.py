"""The episodes that were cut from one recording, in an export or by a bag's dropouts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from robo_assets.core.manifest import RECORDING_HASH, EpisodeRow
from robo_assets.core.recipe import Request
from robo_assets.sets.candidate import Candidate
from robo_assets.table.following import bag_of
from robo_assets.table.source import EpisodeTable

# A field of each part. An export of an export names only the episodes of the one before it.
RECORDING = "source.recording_id"


class Part(NamedTuple):
    recording: str  # its id in the home that first exported it
    # The first in its export or bag. The set need not take it, so leaving one out moves no other.
    first: EpisodeRow


def link_parts(
    request: Request[Any], sources: Sequence[EpisodeTable[Any]], candidates: Sequence[Candidate]
) -> dict[str, Part]:
    """Gives each such episode the field that names its recording. Returns them by id."""
    by_id, linked = {one.row.episode_id: one for one in candidates}, {}
    found = chain(_recordings(request, sources, candidates), _interrupted_takes(candidates))
    for recording, parts in found:
        for part in parts:
            if candidate := by_id.get(part.episode_id):
                linked[part.episode_id] = Part(recording, parts[0])
                fields = {**candidate.episode.metadata, RECORDING: recording}
                candidate.episode = replace(candidate.episode, metadata=fields)
    return linked


def _recordings(
    request: Request[Any], sources: Sequence[EpisodeTable[Any]], candidates: Sequence[Candidate]
) -> Iterator[tuple[str, list[EpisodeRow]]]:
    """Each that an export names, with its episodes there."""
    samples = {one.table.materialization_id: one.episode for one in candidates}
    for source in sources:
        for parent in request.upstream[source.asset]:
            table, scope = parent.manifest, parent.scope
            if not (table and scope and (sample := samples.get(table.materialization_id))):
                continue
            if source.exported_from(scope, parent.name, sample) is None:
                continue
            parts = defaultdict(list)
            episodes = source.episodes(scope, table, table.episodes, replay=False)
            for row in (row for row in table.episodes if row.episode_id in episodes):
                episode = episodes[row.episode_id]
                named = episode.metadata.get(RECORDING)
                if recording := named or source.exported_from(scope, parent.name, episode):
                    parts[str(recording)].append(row)
            yield from parts.items()


def _interrupted_takes(candidates: Sequence[Candidate]) -> Iterator[tuple[str, list[EpisodeRow]]]:
    """Each take that dropouts have split, under the id of its first part.

    Their ids do not tell them from a bag's other takes, so an export needs the field to know them.
    """
    of_bags = (one.table for one in candidates if RECORDING_HASH in one.row.facts)
    for table in {table.materialization_id: table for table in of_bags}.values():
        takes = defaultdict(list)
        for row in (row for row in table.episodes if RECORDING_HASH in row.facts):
            takes[bag_of(row.episode_id), row.facts[RECORDING_HASH]].append(row)
        yield from ((parts[0].episode_id, parts) for parts in takes.values() if len(parts) > 1)
