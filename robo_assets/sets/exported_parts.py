"""The episodes of an export that were cut from one recording, where a set reads that export."""

from collections.abc import Sequence
from typing import Any

from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.recipe import Request
from robo_assets.sets.candidate import Candidate
from robo_assets.table.source import EpisodeTable


def first_parts(
    request: Request[Any], sources: Sequence[EpisodeTable[Any]], candidates: Sequence[Candidate]
) -> dict[str, EpisodeRow]:
    """For each episode of an export, by its id, the first one there that has the same recording.

    The set need not take that one, so leaving a part out changes nothing for the others.
    """
    samples = {one.table.materialization_id: one.episode for one in candidates}
    parts = {}
    for source in sources:
        for parent in request.upstream[source.asset]:
            table, scope = parent.manifest, parent.scope
            if not (table and scope and (sample := samples.get(table.materialization_id))):
                continue
            if source.exported_from(scope, parent.name, sample) is None:
                continue
            firsts: dict[str, EpisodeRow] = {}
            episodes = source.episodes(scope, table, table.episodes, replay=False)
            for row in (row for row in table.episodes if row.episode_id in episodes):
                if recording := source.exported_from(scope, parent.name, episodes[row.episode_id]):
                    parts[row.episode_id] = firsts.setdefault(recording, row)
    return parts
