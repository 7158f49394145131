"""Exact statistics of more float32 values than memory holds.

A tally lists the values in each column of some frames, and how often each occurs. Servos
have 4,096 positions, so it is usually far smaller than the frames.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import some
from robo_assets.sets.index import FeatureStats

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}

_ENTRY = np.dtype([("column", "<u2"), ("value", "<f4"), ("count", "<u4")])
_ENTRIES_AT_ONCE = 250_000
_VALUES_AT_ONCE = 3_000_000
_COLUMNS_AT_ONCE = 32  # each takes 8 MB
_HALF = 16  # bits of a value that one pass settles
_LOWER = (1 << _HALF) - 1
_SIGN = np.uint32(1 << 31)


class Tally:
    """Gathers frames, since many together have fewer distinct values, and appends to a file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parts: list[NDArray[Any]] = []
        self._size = 0

    def add(self, values: NDArray[Any]) -> None:
        """`values` is (frames, columns)."""
        if self._parts and self._parts[-1].shape[1:] != values.shape[1:]:
            self.flush()  # another robot, with fewer or more joints
        self._parts.append(values)
        self._size += values.size
        if self._size >= _VALUES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        with open(self.path, "ab") as file:
            columns = np.concatenate(self._parts).astype(np.float32).T if self._parts else ()
            for number, column in enumerate(columns):
                distinct, counts = np.unique(column, return_counts=True)
                entries = np.empty(len(distinct), _ENTRY)
                entries["column"], entries["value"], entries["count"] = number, distinct, counts
                file.write(entries.tobytes())
        self._parts, self._size = [], 0


def exact_statistics(tallies: Sequence[Path], columns: int) -> FeatureStats:
    """As numpy's `mean`, `std` and `quantile` of all the frames in float64.

    A tally may lack the last columns, as that of a padded robot does. Each column's statistics are
    those of the frames that have it.
    """
    starts = range(0, columns, _COLUMNS_AT_ONCE)
    blocks = [
        asdict(_block_statistics(tallies, at, min(_COLUMNS_AT_ONCE, columns - at))) for at in starts
    ]
    joined = {name: [value for block in blocks for value in block[name]] for name in blocks[0]}
    return FeatureStats(**joined | {"count": blocks[0]["count"]})


def _block_statistics(tallies: Sequence[Path], first: int, columns: int) -> FeatureStats:
    """Of some columns, in two passes.

    Quantiles are found by radix selection: the first pass counts the upper half of each value's
    bits, and the second the lower half, only for the upper halves that hold a wanted rank.

    A column without values gets a mean of 0, a deviation of 1 and a range from -1 to 1, so that
    every usual normalisation leaves its zeros as they are.
    """
    upper = np.zeros((columns, 1 << _HALF), np.int64)
    occurs = np.zeros(1 << _HALF, bool)  # of the lower halves, so that few values need few bins
    sums = np.zeros(columns)
    for column, value, count, key in _read(tallies, first, columns):
        np.add.at(upper.ravel(), column << _HALF | key >> _HALF, count)
        occurs[key & _LOWER] = True
        sums += np.bincount(column, value * count, columns)
    totals = upper.sum(axis=1)
    frames, is_absent = int(totals[0]), totals == 0
    # An absent column is worked out as a single zero, and then replaced.
    upper[is_absent, _SIGN >> _HALF] = totals[is_absent] = 1
    occurs[0] |= is_absent.any()
    mean = sums / totals

    shares = {"min": 0.0, "max": 1.0, **QUANTILES}
    places = np.outer(list(shares.values()), totals - 1)  # (shares, columns)
    ranks = np.concatenate([np.floor(places), np.ceil(places)]).astype(np.int64)
    buckets, ranks_within = zip(*map(_locate, upper, ranks.T), strict=True)
    slots = np.full(upper.shape, -1)  # where `lower` counts each wanted bucket
    for number, wanted in enumerate(buckets):
        slots[number, wanted] = number * len(ranks) + np.arange(len(ranks))
    halves, bins = np.flatnonzero(occurs), np.cumsum(occurs) - 1
    lower = np.zeros((columns * len(ranks), len(halves)), np.int64)
    lower[slots[is_absent, _SIGN >> _HALF], 0] = 1
    squares = np.zeros(columns)
    for column, value, count, key in _read(tallies, first, columns):
        squares += np.bincount(column, (value - mean[column]) ** 2 * count, columns)
        slot = slots[column, key >> _HALF]
        hit = slot >= 0
        np.add.at(lower, (slot[hit], bins[key[hit] & _LOWER]), count[hit])

    keys = [
        [
            bucket << _HALF | halves[_locate(lower[slots[number, bucket]], rank)[0]]
            for bucket, rank in zip(buckets[number], ranks_within[number], strict=True)
        ]
        for number in range(columns)
    ]
    below, above = np.split(_values(np.array(keys, np.uint32)).T, 2)
    quantiles = below + (above - below) * (places % 1)
    quantiles[:, is_absent] = np.sign(np.array(list(shares.values())) - 0.5)[:, None]
    return FeatureStats(
        mean=mean.tolist(),
        std=np.where(is_absent, 1, np.sqrt(squares / totals)).tolist(),
        count=[frames],
        **dict(zip(shares, quantiles.tolist(), strict=True)),
    )


def flat_quantiles(
    path: Path, stats: Mapping[str, FeatureStats], names: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    """`names` are those of each feature's dimensions, where known."""
    for feature, values in stats.items():
        numbered = [f"{feature}[{number}]" for number in range(len(values.mean))]
        ends = zip(names.get(feature) or numbered, values.q01 or (), values.q99 or (), strict=True)
        if flat := [f"{name} ({low:g})" for name, low, high in ends if low == high]:
            cause = (
                f"In {feature}, q01 equals q99 for {some(flat, 12)}. A policy that normalises by "
                "quantiles divides by almost nothing there, so any other value becomes huge."
            )
            remedy = "Normalise that feature by mean and std, or add episodes in which it moves."
            yield warning("flat_quantiles", path, cause, remedy)


def _read(tallies: Sequence[Path], first: int, number: int) -> Iterator[tuple[NDArray[Any], ...]]:
    """Columns, values, counts, and whole numbers that sort as the values do."""
    for tally in tallies:
        with open(tally, "rb") as file:
            while len(entries := np.fromfile(file, _ENTRY, _ENTRIES_AT_ONCE)):
                entries = entries[
                    (entries["column"] >= first) & (entries["column"] < first + number)
                ]
                values = entries["value"].copy()
                bits = values.view(np.uint32)
                keys = np.where(bits & _SIGN, ~bits, bits | _SIGN).astype(np.int64)
                columns, counts = (entries[name].astype(np.int64) for name in ("column", "count"))
                yield columns - first, values.astype(np.float64), counts, keys


def _values(keys: NDArray[np.uint32]) -> NDArray[np.float64]:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float32).astype(np.float64)


def _locate(counts: NDArray[np.int64], ranks: Any) -> tuple[Any, Any]:
    """The bin that holds each rank, and the rank within that bin."""
    ends = np.cumsum(counts)
    bins = np.searchsorted(ends, ranks, side="right")
    return bins, ranks - (ends[bins] - counts[bins])
