"""Scores of how an episode moves. They rank episodes, and raise no finding.

Each joint counts in shares of its own range, so the scores hold in any unit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from robo_assets.checks.check import ASSUMED_FPS, Check, EpisodeData, Measure
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.checks.vectors import (
    FEWEST_ROWS,
    commanded_positions,
    driven_joints,
    still_steps,
)
from robo_assets.episode.record import ACTION, STATE

if TYPE_CHECKING:
    from numpy.typing import NDArray

PAUSE_SECONDS = 0.3
LONGEST_LAG_SECONDS = 1.0
FOLLOWING_CORRELATION = 0.8

_SAME_UNITS_RATIO = 2  # of a joint's spreads in the state and in the action
_MOST_LAGS = 30  # that are tried in each direction
_FEWEST_COMPARED_STEPS = 20  # among fewer, some lag fits by chance
_MOST_COMPARED_STEPS = 2000


def _of_signals(data: EpisodeData) -> QualityResult:
    actions = data.values.get(ACTION)
    if actions is None or len(actions) < FEWEST_ROWS or not np.isfinite(actions).all():
        return QualityResult()
    action, fps = data.episode.signals[ACTION], data.episode.fps
    positions = commanded_positions(action, actions.reshape(len(actions), -1))
    joints = driven_joints(positions, action.names)
    if not joints.any():
        return QualityResult()
    scores = {
        "jitter": jitter(positions[:, joints]),
        "pause_share": pause_share(positions, fps or ASSUMED_FPS),
    }
    if len(data.values.get(STATE, ())) and action.control in ("absolute", "unknown"):
        # A state often goes on with velocities or an object's pose.
        states = data.values[STATE].reshape(len(data.values[STATE]), -1)[:, : len(joints)]
        if states.shape == positions.shape:
            scores |= following(states[:, joints], positions[:, joints], fps)
    return QualityResult({name: round(score, 4) for name, score in scores.items()})


def jitter(positions: NDArray[Any]) -> float:
    """Acceleration over speed: near 0 for smooth motion, and 2 if it reverses at every step."""
    steps = np.diff(positions / np.ptp(positions.astype(np.float64), axis=0), axis=0)
    return float(np.abs(np.diff(steps, axis=0)).sum() / np.abs(steps).sum())


def pause_share(positions: NDArray[Any], fps: float) -> float:
    """Waiting before the first move or after the last is no pause, as a trim removes it."""
    is_still = still_steps(positions, fps)
    moves = np.flatnonzero(~is_still)
    if len(moves) < 2:
        return 0.0
    rests = np.diff(moves) - 1
    return float(rests[rests >= PAUSE_SECONDS * fps].sum() / (moves[-1] + 1 - moves[0]))


def following(states: NDArray[Any], actions: NDArray[Any], fps: float | None) -> dict[str, float]:
    """The lag and the tracking error, if the states' joints are the actions'."""
    reach = min(round(LONGEST_LAG_SECONDS * (fps or ASSUMED_FPS)), len(actions) // 4)
    stride = -(-reach // _MOST_LAGS)
    if len(actions) - 2 * reach < _FEWEST_COMPARED_STEPS or not (
        reach and np.isfinite(states).all()
    ):
        return {}
    lags = np.arange(-(reach // stride), reach // stride + 1) * stride
    steps = np.arange(reach, len(actions) - reach)
    steps = steps[:: -(-len(steps) // _MOST_COMPARED_STEPS)]
    commanded = actions[steps].astype(np.float64)
    reached = states[steps + lags[:, None]].astype(np.float64)  # (lags, steps, joints)
    correlations = (_standardised(reached) * _standardised(commanded)).mean(axis=-2)
    follows = correlations.max(axis=0) >= FOLLOWING_CORRELATION
    if follows.mean() < 0.5:
        return {}
    fits = correlations[:, follows].mean(axis=1)
    best, scores = int(fits.argmax()), {}
    if fps:
        scores["action_lag_s"] = float(lags[best] + stride * _peak_offset(fits, best)) / fps
    ratios = reached[best][:, follows].std(axis=0) / commanded[:, follows].std(axis=0)
    if 1 / _SAME_UNITS_RATIO < np.median(ratios) < _SAME_UNITS_RATIO:
        errors = reached[best] - commanded
        errors -= np.median(errors, axis=0)  # a leader and its follower differ in their zeros
        shares = errors / np.ptp(actions.astype(np.float64), axis=0)
        scores["tracking_error"] = float(np.sqrt(np.mean(shares**2)))
    return scores


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the steps. A joint that stands still becomes zeros."""
    centred = values - values.mean(axis=-2, keepdims=True)
    spread = centred.std(axis=-2, keepdims=True)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def _peak_offset(fits: NDArray[np.float64], best: int) -> float:
    """Where a parabola through the best fit and its neighbours peaks, between two lags."""
    if not 0 < best < len(fits) - 1:
        return 0.0
    before, at, after = fits[best - 1 : best + 2]
    bend = before - 2 * at + after
    return float((before - after) / (2 * bend)) if bend < 0 else 0.0


CHECK = Check(
    version=2,
    measures=[
        Measure("jitter", "DOUBLE", "The action's acceleration over its speed, from 0 to 2."),
        Measure("action_lag_s", "DOUBLE", "Seconds by which the state follows the action."),
        Measure(
            "tracking_error",
            "DOUBLE",
            "How far the state is from the action after that lag, as a share of its range.",
        ),
        Measure("pause_share", "DOUBLE", "Share of the time from first to last move in pauses."),
    ],
    of_signals=_of_signals,
)
