"""Finds datasets whose joints move in other ranges than the rest of a set's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import some
from robo_assets.core.plan import Outcome
from robo_assets.sets.index import feature_key
from robo_assets.sets.remedies import Remedies

_LEAST_FRAMES = 100  # fewer do not show a dataset's range
_FRINGE = 0.15  # of a range, at each end, may overlap: the SO-100's old and new degrees do
_LEAST_SHIFT_OF_SPAN = 0.5  # of how far the signal's joints move, on average
_LEAST_SHIFT_OF_SIZE = 0.1  # of the joint's own values, for a signal that hardly moves
_OTHER_UNITS = 15  # a factor; radians and degrees are 57 apart


class DatasetRange(TypedDict):
    """Where each signal's joints move in one dataset's training share, but for 5% at each end."""

    frames: int
    lows: dict[str, list[float]]
    highs: dict[str, list[float]]


@dataclass(frozen=True)
class _Ranges:
    """Of one signal."""

    datasets: Sequence[str]
    frames: NDArray[np.int64]  # (datasets,)
    lows: NDArray[np.float64]  # (datasets, joints)
    highs: NDArray[np.float64]

    def shifted(self) -> Iterator[tuple[int, int, Sequence[int]]]:
        """A dataset, a joint, and the largest group of datasets whose ranges overlap there."""
        span = (self.highs - self.lows).mean()
        for joint, (lows, highs) in enumerate(zip(self.lows.T, self.highs.T, strict=True)):
            starts, ends = lows + _FRINGE * (highs - lows), highs - _FRINGE * (highs - lows)
            rising = np.argsort(starts, kind="stable")
            gaps = np.flatnonzero(starts[rising][1:] > np.maximum.accumulate(ends[rising])[:-1])
            usual = max(np.split(rising, gaps + 1), key=lambda g: (len(g), self.frames[g].sum()))
            low, high = lows[usual].min(), highs[usual].max()
            # Against the nearest of them, as many together span more than any one does.
            middles = (lows + highs) / 2
            shifts = np.maximum(middles[usual].min() - middles, middles - middles[usual].max())
            least = max(_LEAST_SHIFT_OF_SPAN * span, _LEAST_SHIFT_OF_SIZE * max(-low, high))
            for dataset in np.flatnonzero(shifts > least):
                yield int(dataset), joint, usual.tolist()

    def scaled(self) -> Iterator[tuple[int, int, Sequence[int]]]:
        """Radians lie within a range of degrees. One still joint does too, so most must differ."""
        sizes = np.maximum(-self.lows, self.highs)
        rising = np.argsort(np.median(sizes, axis=1), kind="stable")
        middle = rising[(len(rising) - 1) // 2 : len(rising) // 2 + 1]
        usual = int(max(middle, key=self.frames.__getitem__))
        smaller, larger = np.minimum(sizes, sizes[usual]), np.maximum(sizes, sizes[usual])
        differs = (smaller > 0) & (larger > _OTHER_UNITS * smaller)
        for dataset, joint in np.argwhere(differs & (differs.mean(axis=1, keepdims=True) > 0.5)):
            yield int(dataset), int(joint), [usual]

    def text(self, datasets: Sequence[int], joint: int) -> str:
        low, high = self.lows[datasets, joint].min(), self.highs[datasets, joint].max()
        return f"{low:.4g} to {high:.4g}"


def ranges_by_dataset(
    tallied: Sequence[str], outcomes: Sequence[Outcome]
) -> dict[str, DatasetRange]:
    """`tallied` is each outcome's dataset."""
    measured: dict[str, list[Any]] = defaultdict(list)
    for dataset, outcome in zip(tallied, outcomes, strict=True):
        if outcome.data["frames"]:
            measured[dataset].append(outcome.data)
    ranges = {}
    for dataset, units in measured.items():
        ends = {name: np.array([u["ranges"][name] for u in units]) for name in units[0]["ranges"]}
        ranges[dataset] = DatasetRange(
            frames=sum(unit["frames"] for unit in units),
            lows={name: own[:, 0].min(axis=0).tolist() for name, own in ends.items()},
            highs={name: own[:, 1].max(axis=0).tolist() for name, own in ends.items()},
        )
    return ranges


def ranges_apart(
    folder: Path,
    measured: Mapping[str, DatasetRange],
    names: Mapping[str, Sequence[str]],
    remedies: Remedies,
) -> Iterator[Finding]:
    """`names` are each feature's joints, where known."""
    datasets = [dataset for dataset, own in measured.items() if own["frames"] >= _LEAST_FRAMES]
    if len(datasets) < 2:
        return
    sentences = defaultdict(list)
    for signal in sorted(measured[datasets[0]]["lows"], reverse=True):
        ranges = _Ranges(
            datasets,
            np.array([measured[dataset]["frames"] for dataset in datasets]),
            np.array([measured[dataset]["lows"][signal] for dataset in datasets]),
            np.array([measured[dataset]["highs"][signal] for dataset in datasets]),
        )
        joints = names.get(feature_key(signal))
        apart = {(at, joint): usual for at, joint, usual in (*ranges.scaled(), *ranges.shifted())}
        for (at, joint), usual in sorted(apart.items()):
            sentences[datasets[at]].append(
                f"the {signal}'s {joints[joint] if joints else f'joint {joint}'} is "
                f"{ranges.text([at], joint)}, against {ranges.text(usual, joint)} in "
                f"{some([datasets[other] for other in usual], 2)}"
            )
    for dataset, found in sentences.items():
        more = f"; and {len(found) - 6} more" * (len(found) > 6)
        cause = f"The range of {dataset} lies apart from the others': {'; '.join(found[:6])}{more}."
        remedy = (
            f"If its units, zero or joint order differ, state that in {remedies.convert_setting}. "
            "Another task or mounting can also explain it."
        )
        yield warning("range_apart", folder, cause, remedy)
