"""The score of how far an episode's path is from those of its task's other episodes."""

from __future__ import annotations

import base64
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from robo_assets.checks.check import Check, EpisodeData, Measure
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.checks.vectors import FEWEST_ROWS, commanded_positions
from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode.record import ACTION, STATE

if TYPE_CHECKING:
    from numpy.typing import NDArray

FEWEST_EPISODES = 5
NEIGHBOURS = 3

_WAYPOINTS = "waypoints"  # a fact that lasts until the episodes are compared
_NUM_WAYPOINTS = 8
_MOST_JOINTS = 64
_MOST_COMPARED = 500  # episodes that each is compared with, so that the time stays linear
_BLOCK = 1000
_UNUSED_OF_WIDEST_SPREAD = 0.01


def _of_signals(data: EpisodeData) -> QualityResult:
    """The states, or else the actions, at evenly spaced steps from the first to the last."""
    name = STATE if STATE in data.values else ACTION
    if len(values := data.values.get(name, np.empty(0))) < FEWEST_ROWS:
        return QualityResult()
    path = commanded_positions(data.episode.signals[name], values.reshape(len(values), -1))
    waypoints = path[np.linspace(0, len(path) - 1, _NUM_WAYPOINTS).round().astype(int)]
    with np.errstate(over="ignore"):
        waypoints = waypoints.astype("<f4")
    if not (0 < path.shape[1] <= _MOST_JOINTS and np.isfinite(waypoints).all()):
        return QualityResult()
    return QualityResult({_WAYPOINTS: base64.b64encode(waypoints.tobytes()).decode()})


def _compared(rows: Sequence[EpisodeRow]) -> list[EpisodeRow]:
    groups: dict[tuple[str, int], dict[str, bytes]] = defaultdict(dict)
    for row in rows:
        if row.status == "ok" and isinstance(text := row.facts.get(_WAYPOINTS), str):
            groups[row.task, len(text)][row.episode_id] = base64.b64decode(text)
    scores: dict[str, float] = {}
    for group in (group for group in groups.values() if len(group) >= FEWEST_EPISODES):
        paths = np.frombuffer(b"".join(group.values()), "<f4")
        own = outlier_scores(paths.reshape(len(group), _NUM_WAYPOINTS, -1).astype(np.float64))
        scores |= zip(group, own.round(2).tolist(), strict=False)

    def scored(row: EpisodeRow) -> EpisodeRow:
        facts = {name: fact for name, fact in row.facts.items() if name != _WAYPOINTS}
        if row.episode_id in scores:
            facts["outlier"] = scores[row.episode_id]
        return replace(row, facts=facts)

    return [scored(row) if _WAYPOINTS in row.facts else row for row in rows]


def outlier_scores(paths: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each of (episodes, waypoints, joints), its distance to its neighbours over the usual one.

    It is empty where most episodes are copies of each other, so that no distance is usual.
    """
    spreads = paths.std(axis=(0, 1))
    scales = np.maximum(spreads, _UNUSED_OF_WIDEST_SPREAD * spreads.max())
    if not scales.all():
        return np.empty(0)
    points = ((paths - paths.mean(axis=(0, 1))) / scales).reshape(len(paths), -1)
    chosen = np.arange(len(points))[:: -(-len(points) // _MOST_COMPARED)]
    others, distances = points[chosen], np.empty(len(points))
    for start in range(0, len(points), _BLOCK):
        block = np.arange(start, min(start + _BLOCK, len(points)))
        own = points[block]
        squares = (own**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * own @ others.T
        squares[block[:, None] == chosen] = np.inf  # an episode is not its own neighbour
        nearest = np.partition(squares, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
        distances[block] = np.sqrt(nearest.clip(0)).mean(axis=1)
    usual = np.median(distances)
    return distances / usual if usual > 1e-4 else np.empty(0)


CHECK = Check(
    version=1,
    measures=[
        Measure(
            "outlier",
            "DOUBLE",
            "Its path's distance from the nearest others of its task and partition; 1 is usual.",
        )
    ],
    of_signals=_of_signals,
    compared=_compared,
)
