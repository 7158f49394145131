"""The check for a state, or a joint of it, that never changes while the action moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from robo_assets.checks.check import (
    QUALITY,
    Check,
    EpisodeData,
)
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.checks.vectors import (
    FEWEST_ROWS,
    MOVING_LEVELS,
    column_ranges,
    commanded_positions,
    grippers,
)
from robo_assets.core.findings import AnyPath, warning
from robo_assets.core.names import some
from robo_assets.core.rules import Rule
from robo_assets.episode.record import ACTION, STATE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


FOLLOWING_CORRELATION = 0.9
FEWEST_FOLLOWERS = 2
DEAD_OF_WIDEST_RANGE = 0.1


def _of_signals(data: EpisodeData) -> QualityResult:
    """A simulator's state is judged too, unless the observed one is already found dead."""
    if ACTION not in data.values:
        return QualityResult()
    action = data.episode.signals[ACTION]
    positions = commanded_positions(action, data.values[ACTION])
    result = QualityResult()
    if STATE in data.values:
        state = data.episode.signals[STATE]
        result = check_state(state.path, data.values[STATE], positions, names=state.names)
    if data.simulator_state is not None and not result.findings:
        result = check_state(action.path, data.simulator_state, positions)
    return result


def check_state(
    path: AnyPath, state: ArrayLike, action: ArrayLike, *, names: Sequence[str] | None = None
) -> QualityResult:
    """Both are (T, D), each with its own D. `names` are the state's. NaN and inf are ignored."""
    states, actions = np.asarray(state), np.asarray(action)
    rows = min(len(states), len(actions))
    if rows < FEWEST_ROWS or not states.size or not actions.size:
        return QualityResult()
    states, actions = states[:rows].reshape(rows, -1), actions[:rows].reshape(rows, -1)
    still = column_ranges(states) == 0
    if not still.any() or not np.isfinite(states).any():
        return QualityResult()
    if not names or len(names) != len(still):
        names = [f"state[{number}]" for number in range(len(still))]
    moving = np.array([len(np.unique(c[np.isfinite(c)])) >= MOVING_LEVELS for c in actions.T])
    # No real arm rests at exactly zero, so then the least change of the action is enough.
    if not states.any() and column_ranges(actions).any():
        cause = f"The state is all zeros in all {rows:,} rows, while the action moves."
    elif still.all() and moving.any():
        cause = f"The state is the same in all {rows:,} rows, while the action moves."
    # A gripper stands still against what it holds, however hard it is told to close.
    elif dead := _dead_joints(states, actions, still & ~grippers(names), moving):
        cause = (
            f"The state of {some([names[joint] for joint in dead])} is the same in all {rows:,} "
            "rows while its action moves, and the other joints follow theirs."
        )
    else:
        return QualityResult()
    remedy = "Check that the robot had power and that its sensors were read; exclude the episode."
    finding = warning("state_dead", path, cause, remedy)
    return QualityResult(findings=[finding.measuring(still.mean())])


def _dead_joints(
    states: NDArray[Any], actions: NDArray[Any], still: NDArray[np.bool_], moving: NDArray[np.bool_]
) -> list[int]:
    """Equal widths do not show that state[i] belongs to action[i]. Joints that follow do."""
    if states.shape != actions.shape:
        return []
    ranges = column_ranges(actions)
    driven = moving & (ranges >= DEAD_OF_WIDEST_RANGE * ranges.max())
    known = np.isfinite(states).all(axis=1) & np.isfinite(actions).all(axis=1)
    if known.sum() < FEWEST_ROWS:
        return []
    with np.errstate(all="ignore"):
        following = [
            np.corrcoef(states[known, joint], actions[known, joint])[0, 1] >= FOLLOWING_CORRELATION
            for joint in np.flatnonzero(driven & (column_ranges(states) > 0))
        ]
    if sum(following) < max(FEWEST_FOLLOWERS, len(following) / 2):
        return []
    return [int(joint) for joint in np.flatnonzero(driven & still)]


CHECK = Check(
    version=1,
    rules=[
        Rule(
            QUALITY,
            "state_dead",
            "warning",
            "The state never changes while the action moves, or one joint's does not while the "
            "others follow their actions.",
        )
    ],
    of_signals=_of_signals,
)
