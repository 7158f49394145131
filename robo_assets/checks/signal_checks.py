"""The checks of signals, and the one runner that applies them to the episodes of every source."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.checks.lengths import unequal_lengths
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.signals import check_actions, check_clock, check_state
from robo_assets.checks.signature import signature
from robo_assets.core.findings import Finding
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP, Episode
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import rows_of

Values = Mapping[str, NDArray[Any]]  # by signal: a row for each step. TIMESTAMP is in seconds.
Check = Callable[[Episode, Values], QualityResult]


def check_signals(episode: Episode, values: Values) -> QualityResult:
    """`values` are the signals that the source has read, so that none is read twice."""
    return combine(*(check(episode, values) for check in CHECKS))


def _lengths(episode: Episode, values: Values) -> QualityResult:
    if episode.num_steps is None:
        return QualityResult()
    signals = episode.signals
    counts = [(signals[name], len(rows)) for name, rows in values.items()]
    counts += [(camera, camera.count) for camera in episode.cameras if camera.count is not None]
    remedy = "Copy the file again, or exclude the episode."
    findings: list[Finding] = []
    for stream, count in counts:
        findings += unequal_lengths(
            stream.path, {stream.name: count}, episode.num_steps, "step", remedy
        )
    return QualityResult(findings=findings)


def _clock(episode: Episode, values: Values) -> QualityResult:
    if TIMESTAMP not in values:
        return QualityResult()
    return check_clock(episode.signals[TIMESTAMP].path, values[TIMESTAMP].ravel())


def _actions(episode: Episode, values: Values) -> QualityResult:
    if ACTION not in values:
        return QualityResult()
    action = episode.signals[ACTION]
    positions = commanded_positions(action, values[ACTION])
    first_row, second_row = rows_of(action, [0, 1]) if len(positions) > 1 else (0, 1)
    return check_actions(
        action.path, positions, names=action.names, fps=episode.fps, stride=second_row - first_row
    )


def _dead_state(episode: Episode, values: Values) -> QualityResult:
    if ACTION not in values or STATE not in values:
        return QualityResult()
    state = episode.signals[STATE]
    positions = commanded_positions(episode.signals[ACTION], values[ACTION])
    return check_state(state.path, values[STATE], positions, names=state.names)


def _signature(episode: Episode, values: Values) -> QualityResult:
    return signature(values.get(STATE), values[ACTION]) if ACTION in values else QualityResult()


# A change here needs a new `version` of each asset that checks episodes.
CHECKS: list[Check] = [_lengths, _clock, _actions, _dead_state, _signature]


def commanded_positions(signal: Stream, values: NDArray[Any]) -> NDArray[Any]:
    """Sums the steps that a delta controller takes. A gripper's open or shut stays as it is."""
    if signal.control != "delta":
        return values
    steps = values.reshape(len(values), -1).astype(np.float64)
    steps[~np.isfinite(steps)] = 0
    is_switch = ((steps == steps.min(axis=0)) | (steps == steps.max(axis=0))).all(axis=0)
    return np.where(is_switch, steps, steps.cumsum(axis=0))
