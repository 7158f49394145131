"""Ranks episodes by how near their frames' vectors are to those of a query."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from robo_assets.search.encoder import Vectors
from robo_assets.search.vector_file import Frame


@dataclass(frozen=True)
class Hit:
    """An episode, and its frame that matches best."""

    episode_id: str
    step: int  # counted in the raw episode
    camera: str
    score: float  # a cosine, which compares only with those of the same search


class EmbeddedFrames:
    """One build's vectors. It never changes, so threads can share it."""

    def __init__(self, frames: Sequence[Frame], vectors: Vectors) -> None:
        self._frames, self.vectors = frames, vectors
        self._by_content: dict[str, dict[str, slice]] = defaultdict(dict)
        start = 0
        for (episode_id, content_hash), own in groupby(frames, lambda frame: frame[:2]):
            end = start + len(list(own))
            self._by_content[content_hash][episode_id] = slice(start, end)
            start = end

    def rows_of(
        self, episode_id: str, content_hash: str, cameras: Collection[str], num_steps: int
    ) -> slice | None:
        """The rows of an episode as it is now, under whichever id it was embedded."""
        copies = self._by_content.get(content_hash, {})
        for rows in [copies[episode_id]] if episode_id in copies else copies.values():
            # New settings can give the same file other cameras or steps.
            if all(one.camera in cameras and one.step < num_steps for one in self._frames[rows]):
                return rows
        return None

    def ranked(self, query: Vectors, episodes: Mapping[str, slice]) -> list[Hit]:
        """Each vector of the query takes an episode's nearest frame. The score is their mean."""
        if not episodes:
            return []
        cosines = self.vectors @ query.T
        hits = []
        for episode_id, rows in episodes.items():
            own = cosines[rows]
            best = self._frames[rows.start + int(own.max(axis=1).argmax())]
            score = round(float(own.max(axis=0).mean()), 4)
            hits.append(Hit(episode_id, best.step, best.camera, score))
        return sorted(hits, key=lambda hit: (-hit.score, hit.episode_id))
