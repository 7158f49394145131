"""Clocks, actions and states: gaps, skew, constant dimensions, jumps, idling and dead sensors."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robo_assets.checks.frames import ASSUMED_FPS
from robo_assets.checks.result import QualityResult, combine
from robo_assets.core.findings import AnyPath, info, warning
from robo_assets.core.names import counted, some

LATE_TICK = 1.5  # usual intervals
DROPPED_WARNING_SHARE = 0.05
GAP_INTERVALS = 5
GAP_MS = 200

FEWEST_ROWS = 10
IDLE_RANGE_PER_SECOND = 0.05
IDLE_WARNING_SHARE = 0.5
JUMP_FEWEST_MOVES = 20  # a dimension that changes less often is a switch or a set point
JUMP_OF_BRISK_STEP = 10
BRISK_QUANTILE = 0.8  # of the steps that move
JUMP_OF_NEIGHBOUR = 3  # the smaller of the steps before and after
JUMP_OF_OWN_RANGE = 0.25
JUMP_OF_WIDEST_RANGE = 0.05

MOVING_LEVELS = 5  # distinct values; an encoder at rest flickers between fewer
FOLLOWING_CORRELATION = 0.9
FEWEST_FOLLOWERS = 2
DEAD_OF_WIDEST_RANGE = 0.1

_GRIPPER = re.compile("grip|hand|finger|jaw|claw", re.IGNORECASE)


def check_clock(path: AnyPath, stamps: ArrayLike, *, per_second: float = 1) -> QualityResult:
    """Gaps and dropped ticks in all of one stream's stamps, which may be in any order."""
    ticks = np.asarray(stamps)
    order = np.argsort(ticks, kind="stable")
    # Subtracting comes first: nanoseconds since the epoch do not fit a float.
    intervals = np.diff(ticks[order]).astype(np.float64) * (1000 / per_second)
    intervals[~np.isfinite(intervals)] = 0
    if np.count_nonzero(intervals) < 2:
        return QualityResult()
    usual = float(np.median(intervals[intervals > 0]))
    beats = intervals / usual
    # A late tick with an early one beside it is jitter: nothing was lost.
    early = np.pad(np.clip(1 - beats, 0, None), 1)
    beats = beats - np.maximum(early[:-2], early[2:])
    missing = np.where(beats > LATE_TICK, np.rint(beats) - 1, 0)
    dropped, longest = int(missing.sum()), float(intervals.max())

    findings = []
    gaps = intervals > max(GAP_INTERVALS * usual, GAP_MS)
    if gaps.any():
        row = order[intervals.argmax()]
        cause = (
            f"The clock has {counted(int(gaps.sum()), 'gap')}, the longest {longest:,.0f} ms "
            f"after row {row}; a tick usually takes {usual:.1f} ms."
        )
        remedy = "The recorder stalled. Exclude the episode if the robot moved meanwhile."
        findings.append(warning("clock_gap", path, cause, remedy).at_row(row).measuring(longest))
    if scattered := int(missing[~gaps].sum()):
        due = len(ticks) + scattered
        cause = f"{scattered:,} of {due:,} ticks are missing, at one every {usual:.1f} ms."
        if scattered >= DROPPED_WARNING_SHARE * due:
            remedy = "Time runs unevenly here. Lower the recorder's rate or its load."
            finding = warning("dropped_frames", path, cause, remedy)
        else:
            finding = info("dropped_frames", path, cause)
        findings.append(finding.measuring(scattered / due))
    return QualityResult({"dropped_frames": dropped, "max_gap_ms": round(longest, 3)}, findings)


def check_skew(path: AnyPath, offsets_ms: ArrayLike, *, limit_ms: float = GAP_MS) -> QualityResult:
    """`offsets_ms` holds, for each action, its frame's time less its own."""
    distances = np.abs(np.asarray(offsets_ms, dtype=np.float64))
    distances = distances[np.isfinite(distances)]
    if not distances.size:
        return QualityResult()
    worst = float(distances.max())
    findings = []
    if worst > limit_ms:
        findings.append(
            warning(
                "camera_skew",
                path,
                f"{np.count_nonzero(distances > limit_ms):,} of {distances.size:,} actions are "
                f"more than {limit_ms:g} ms from their frame, and one is {worst:,.0f} ms from it.",
                "Check that the camera ran throughout and shares the robot's clock, "
                "or exclude the episode.",
            ).measuring(worst)
        )
    return QualityResult({"max_skew_ms": round(worst, 3)}, findings)


def check_actions(
    path: AnyPath,
    actions: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    fps: float | None = None,
    stride: int = 1,
) -> QualityResult:
    """Constant dimensions, jumps and idling in (T, D) positions. NaN and inf are passed over.

    `fps` counts the rows given. If they are every `stride`th of the file, messages name the file's.
    """
    values = np.asarray(actions)
    if len(values) < FEWEST_ROWS or not values.size:
        return QualityResult()
    values = values.reshape(len(values), -1)
    if not names or len(names) != values.shape[1]:
        names = [f"action[{number}]" for number in range(values.shape[1])]
    ranges, steps = _ranges(values), _step_sizes(values)
    return combine(
        _constant(path, ranges, names),
        _jumps(path, steps, ranges, names, stride),
        _idle(path, steps, ranges, fps or ASSUMED_FPS),
    )


def check_state(
    path: AnyPath, state: ArrayLike, action: ArrayLike, *, names: Sequence[str] | None = None
) -> QualityResult:
    """A state, or a joint of it, that never changes while the action moves.

    Both are (T, D), each with its own D; `names` are the state's. NaN and inf are passed over.
    """
    states, actions = np.asarray(state), np.asarray(action)
    rows = min(len(states), len(actions))
    if rows < FEWEST_ROWS or not states.size or not actions.size:
        return QualityResult()
    states, actions = states[:rows].reshape(rows, -1), actions[:rows].reshape(rows, -1)
    still = _ranges(states) == 0
    if not still.any() or not np.isfinite(states).any():
        return QualityResult()
    if not names or len(names) != len(still):
        names = [f"state[{number}]" for number in range(len(still))]
    moving = np.array([len(np.unique(c[np.isfinite(c)])) >= MOVING_LEVELS for c in actions.T])
    # No real arm rests at exactly zero, so then the least change of the action is enough.
    if not states.any() and _ranges(actions).any():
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
    ranges = _ranges(actions)
    driven = moving & (ranges >= DEAD_OF_WIDEST_RANGE * ranges.max())
    known = np.isfinite(states).all(axis=1) & np.isfinite(actions).all(axis=1)
    if known.sum() < FEWEST_ROWS:
        return []
    with np.errstate(all="ignore"):
        following = [
            np.corrcoef(states[known, joint], actions[known, joint])[0, 1] >= FOLLOWING_CORRELATION
            for joint in np.flatnonzero(driven & (_ranges(states) > 0))
        ]
    if sum(following) < max(FEWEST_FOLLOWERS, len(following) / 2):
        return []
    return [int(joint) for joint in np.flatnonzero(driven & still)]


def _ranges(values: NDArray[Any]) -> NDArray[np.float64]:
    """Of each column's finite values; 0 where it has none."""
    known = np.isfinite(values)
    highest, lowest = (
        extreme.reduce(values, where=known, initial=np.nan, dtype=np.float64)
        for extreme in (np.fmax, np.fmin)
    )
    return np.asarray(np.nan_to_num(highest - lowest))


def grippers(names: Sequence[str]) -> NDArray[np.bool_]:
    """Where no name shows one, it is the last dimension by custom."""
    found = np.array([bool(_GRIPPER.search(name)) for name in names])
    found[-1] |= not found.any()
    return found


def _constant(path: AnyPath, ranges: NDArray[np.float64], names: Sequence[str]) -> QualityResult:
    constant = [name for name, extent in zip(names, ranges, strict=True) if extent == 0]
    cause = f"No change in {len(constant)} of {len(names)} action dimensions: {some(constant)}."
    findings = [info("constant_action", path, cause).measuring(len(constant))] if constant else []
    return QualityResult({"constant_dims": constant}, findings)


def _jumps(
    path: AnyPath,
    steps: NDArray[np.float64],
    ranges: NDArray[np.float64],
    names: Sequence[str],
    stride: int,
) -> QualityResult:
    watched = ~grippers(names)  # they snap shut by design
    floor = JUMP_OF_WIDEST_RANGE * ranges[watched].max(initial=0)
    leaps = (steps > np.maximum(JUMP_OF_OWN_RANGE * ranges, floor)) & watched
    for dimension in np.flatnonzero(leaps.any(axis=0)):
        column = steps[:, dimension]
        moves = column[column > 0]
        brisk = np.quantile(moves, BRISK_QUANTILE) if len(moves) >= JUMP_FEWEST_MOVES else np.inf
        padded = np.pad(column, 1, constant_values=np.inf)
        neighbour = np.minimum(padded[:-2], padded[2:])
        abrupt = np.maximum(JUMP_OF_BRISK_STEP * brisk, JUMP_OF_NEIGHBOUR * neighbour)
        leaps[:, dimension] &= column > abrupt
    count = int(leaps.any(axis=1).sum())
    if not count:
        return QualityResult({"jumps": 0})
    row, worst = np.argwhere(leaps)[steps[leaps].argmax()].tolist()
    finding = warning(
        "action_jump",
        path,
        f"The action makes {counted(count, 'jump')}. {names[worst]} leaps "
        f"by {steps[row, worst]:.4g} from row {row * stride} to {(row + 1) * stride}.",
        "Look for lost tracking, an angle that wraps or a flipped quaternion; "
        "mend or exclude the episode.",
    )
    finding = finding.at_row(row * stride, (row + 1) * stride).measuring(count)
    return QualityResult({"jumps": count}, [finding])


def still_steps(positions: NDArray[Any], fps: float) -> NDArray[np.bool_]:
    """(T - 1,): the steps of (T, D) positions that `idle_share` counts."""
    return _is_still(_step_sizes(positions), _ranges(positions), fps)


def _is_still(
    steps: NDArray[np.float64], ranges: NDArray[np.float64], fps: float
) -> NDArray[np.bool_]:
    return np.asarray((steps <= ranges * IDLE_RANGE_PER_SECOND / fps).all(axis=1))


def _step_sizes(values: NDArray[Any]) -> NDArray[np.float64]:
    # Masks and `out` keep a long episode to one float64 copy.
    known, steps = np.isfinite(values), np.zeros(values[1:].shape)
    np.subtract(values[1:], values[:-1], out=steps, where=known[1:] & known[:-1], dtype=np.float64)
    return np.abs(steps, out=steps)


def _idle(
    path: AnyPath, steps: NDArray[np.float64], ranges: NDArray[np.float64], fps: float
) -> QualityResult:
    share = float(_is_still(steps, ranges, fps).mean())
    finding = warning(
        "mostly_idle",
        path,
        f"The action stands still for {share:.0%} of the episode.",
        "A policy learns to wait from this. Trim or exclude the episode.",
    )
    findings = [finding.measuring(share)] if share > IDLE_WARNING_SHARE else []
    return QualityResult({"idle_share": round(share, 4)}, findings)
