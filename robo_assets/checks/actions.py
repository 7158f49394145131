"""The check of actions: dimensions that never change, jumps and idling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from robo_assets.checks.check import (
    ASSUMED_FPS,
    QUALITY,
    Check,
    EpisodeData,
    Measure,
)
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.vectors import (
    FEWEST_ROWS,
    column_ranges,
    commanded_positions,
    grippers,
    is_still,
    step_sizes,
)
from robo_assets.core.findings import AnyPath, info, warning
from robo_assets.core.names import counted, some
from robo_assets.core.rules import Rule
from robo_assets.episode.record import ACTION

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


IDLE_WARNING_SHARE = 0.5
JUMP_FEWEST_MOVES = 20  # a dimension that changes less often is a switch or a set point
JUMP_OF_BRISK_STEP = 10
BRISK_QUANTILE = 0.8  # of the steps that move
JUMP_OF_NEIGHBOUR = 3  # the smaller of the steps before and after
JUMP_OF_OWN_RANGE = 0.25
JUMP_OF_WIDEST_RANGE = 0.05


def _of_signals(data: EpisodeData) -> QualityResult:
    from robo_assets.readers.episode_reader import rows_of

    if ACTION not in data.values:
        return QualityResult()
    action = data.episode.signals[ACTION]
    positions = commanded_positions(action, data.values[ACTION])
    # A bag's messages do not keep pace with its steps, so its findings count the steps.
    has_rows = len(positions) > 1 and not data.episode.topics
    first_row, second_row = rows_of(action, [0, 1]) if has_rows else (0, 1)
    stride = second_row - first_row
    return check_actions(
        action.path, positions, names=action.names, fps=data.episode.fps, stride=stride
    )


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
    ranges, steps = column_ranges(values), step_sizes(values)
    return combine(
        _constant(path, ranges, names),
        _jumps(path, steps, ranges, names, stride),
        _idle(path, steps, ranges, fps or ASSUMED_FPS),
    )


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


def _idle(
    path: AnyPath, steps: NDArray[np.float64], ranges: NDArray[np.float64], fps: float
) -> QualityResult:
    share = float(is_still(steps, ranges, fps).mean())
    finding = warning(
        "mostly_idle",
        path,
        f"The action stands still for {share:.0%} of the episode.",
        "A policy learns to wait from this. Trim or exclude the episode.",
    )
    findings = [finding.measuring(share)] if share > IDLE_WARNING_SHARE else []
    return QualityResult({"idle_share": round(share, 4)}, findings)


CHECK = Check(
    version=1,
    measures=[
        Measure("constant_dims", "VARCHAR[]", "Action dimensions that never change."),
        Measure("jumps", "BIGINT", "Steps at which an action leaps."),
        Measure("idle_share", "DOUBLE", "Share of the steps at which no action dimension moves."),
    ],
    rules=[
        Rule(QUALITY, "constant_action", "info", "An action dimension never changes."),
        Rule(
            QUALITY,
            "action_jump",
            "warning",
            "One step is over 25% of its dimension's range, 10 times that dimension's brisk step, "
            "3 times a step beside it, and 5% of the widest dimension's range.",
        ),
        Rule(
            QUALITY,
            "mostly_idle",
            "warning",
            "In more than half of the steps, no dimension moves faster than 5% of its range a "
            "second.",
        ),
    ],
    of_signals=_of_signals,
)
