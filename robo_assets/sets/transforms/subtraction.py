"""The one subtraction of the state from the action, for statistics, exports and the loader."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream


def relative_actions(action: Stream, actions: NDArray[Any], states: NDArray[Any]) -> NDArray[Any]:
    """`actions` is (N, A). `states` is (N, S) for row by row, or (1, S) for a chunk."""
    of_action = [place for place, _ in action.relative_to]
    of_state = [place for _, place in action.relative_to]
    relative = actions.copy()
    relative[:, of_action] = actions[:, of_action] - states[:, of_state]
    return relative


def row_by_row(episode: Episode, rows: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """A member's rows as an export has them."""
    action = episode.signals[ACTION]
    if not action.relative_to:
        return dict(rows)
    return {**rows, ACTION: relative_actions(action, rows[ACTION], rows[STATE])}
