"""Whether an action's values are plainly positions or plainly steps, whatever its file says."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from robo_assets.episode.record import ACTION, STATE, Episode

Control = Literal["absolute", "delta"]

_FEWEST_STEPS = 10
# Distances between an action and its state, as shares of the state's size.
_NEAR, _FAR = 0.2, 0.5
_LEAST_CORRELATION = 0.8
_LARGEST_TURN = 2.0  # radians; a hand that points down is at about 3.14, and no step is so large

_EVIDENCE = {
    "absolute": "the values are poses or positions, like those of the state",
    "delta": "the values follow the changes of the state, and lie far from the state itself",
}


def control_question(episode: Episode, values: Mapping[str, NDArray[Any]]) -> str | None:
    """For the user, if the values contradict the episode's kind of action."""
    return contradiction(episode.signals[ACTION].control, apparent_control(episode, values))


def apparent_control(episode: Episode, values: Mapping[str, NDArray[Any]]) -> Control | None:
    """None unless the values leave little doubt."""
    action, state, signals = values[ACTION], values.get(STATE), episode.signals
    action_names = signals[ACTION].names if len(signals[ACTION].names) == action.shape[1] else ()
    if len(action) < _FEWEST_STEPS:
        return None
    turns = [at for at, name in enumerate(action_names) if name in ("rx", "ry", "rz")]
    if turns and np.median(np.linalg.norm(action[:, turns], axis=1)) > _LARGEST_TURN:
        return "absolute"
    if state is None:
        return None
    state_names = signals[STATE].names if len(signals[STATE].names) == state.shape[1] else ()
    if shared := [name for name in action_names if name in state_names]:
        action = action[:, [action_names.index(name) for name in shared]]
        state = state[:, [state_names.index(name) for name in shared]]
    if action.shape != state.shape or not (moves := np.ptp(state, axis=0) > 0).any():
        return None
    action, state = action[:, moves].astype(np.float64), state[:, moves].astype(np.float64)
    distance = np.median(_size(action - state) / _size(state))
    if distance < _NEAR:
        return "absolute"
    commands, changes = (own - own.mean(axis=0) for own in (action[:-1], np.diff(state, axis=0)))
    follows = (commands * changes).mean(axis=0) > _LEAST_CORRELATION * _size(commands) * _size(
        changes
    )
    return "delta" if distance > _FAR and follows.mean() > 0.5 else None


def contradiction(stated: str, apparent: Control | None) -> str | None:
    if apparent is None or stated in ("unknown", "relative", apparent):
        return None
    return f"By the recording its actions are {stated}, but {_EVIDENCE[apparent]}."


def _size(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.sqrt(np.square(values).mean(axis=0)))
