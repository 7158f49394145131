"""A small sample of an episode's motion, by which its copies are known whatever their pictures."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_intdigest

from robo_assets.checks.check import Check, EpisodeData
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.core.manifest import SIGNATURE
from robo_assets.episode.record import ACTION, STATE

if TYPE_CHECKING:
    from numpy.typing import NDArray

_RUN = 6  # steps under one hash
_WINDOW = 16  # runs, of which the one with the least hash is kept


def _of_signals(data: EpisodeData) -> QualityResult:
    if ACTION not in data.values:
        return QualityResult()
    return signature(data.values.get(STATE), data.values[ACTION])


def signature(*signals: NDArray[Any] | None) -> QualityResult:
    """The fact SIGNATURE, of the state and the action: hashes of runs of moving steps.

    They are winnowed, so every hash of a part of an episode is also one of the whole.
    """
    present = [values for values in signals if values is not None]
    count = min(map(len, present), default=0)
    if count < _RUN:
        return QualityResult()
    columns = np.hstack([values[:count].reshape(count, -1) for values in present])
    # Converters write doubles as float32. Adding 0 turns -0.0 into 0.0.
    numbers = np.nan_to_num(columns.astype("<f4")) + np.float32(0)
    steps = [step for step, _ in groupby(row.tobytes() for row in numbers)]
    runs = (steps[start : start + _RUN] for start in range(len(steps) - _RUN + 1))
    # A resting servo flickers between a few readings, in the same way in every episode.
    hashes = [xxh3_64_intdigest(b"".join(run)) for run in runs if len(set(run)) == _RUN]
    if len(hashes) < _WINDOW:
        return QualityResult()
    windows = np.lib.stride_tricks.sliding_window_view(np.array(hashes, np.uint64), _WINDOW)
    least = windows.min(axis=1)
    kept = sorted(set(least.astype(np.uint32).tolist()))  # the low bits, as the high ones are small
    return QualityResult({SIGNATURE: " ".join(f"{value:08x}" for value in kept)})


# It has no column and no rule: the catalog and sets compare the signatures of many episodes.
CHECK = Check(version=1, of_signals=_of_signals)
