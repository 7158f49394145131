"""Reduces many values to the few that a chart needs. page/charts.js draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FEWEST_BINS = 20
MOST_BINS = 32
MOST_POINTS = 200
MOST_TRACES = 8


@dataclass(frozen=True)
class Histogram:
    title: str
    unit: str  # follows each number
    bin_width: float
    counts: list[int]  # of each bin, from 0
    median: float
    beyond: bool  # the last bin also holds what lies past its end


@dataclass(frozen=True)
class Trace:
    """One action dimension over an episode."""

    name: str
    low: float
    high: float
    points: str  # of an SVG polyline, in a square of 100


def histogram(title: str, unit: str, values: NDArray[np.float64]) -> Histogram:
    """A few huge values go into the last bin, so that they do not flatten the rest."""
    top = min(values.max(), 2 * np.quantile(values, 0.99)) or values.max()
    least = max(float(top) / MOST_BINS, 1.0)
    decade = 10 ** math.floor(math.log10(least))
    width = next(decade * step for step in (1, 2, 5, 10) if decade * step >= least)
    slots = max(math.ceil(top / width), FEWEST_BINS)
    counts = np.bincount(np.clip(values // width, 0, slots - 1).astype(int), minlength=slots)
    beyond = bool(values.max() > slots * width)
    return Histogram(title, unit, width, counts.tolist(), float(np.median(values)), beyond)


def traces(actions: NDArray[np.float64], names: Sequence[str], named_in: str) -> list[Trace]:
    """The moving dimensions of (T, D) actions.

    Of too many, it takes those whose name is in the text `named_in`, and then the widest.
    """
    if len(actions) < 2:
        return []
    values = np.where(np.isfinite(actions), actions, np.nan)
    ranges = np.fmax.reduce(values) - np.fmin.reduce(values)
    moving = np.flatnonzero(ranges > 0).tolist()
    moving.sort(key=lambda dimension: (f" {names[dimension]} " not in named_in, -ranges[dimension]))
    chosen = sorted(moving[:MOST_TRACES])
    return [_trace(names[dimension], values[:, dimension]) for dimension in chosen]


def _trace(name: str, values: NDArray[np.float64]) -> Trace:
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) > MOST_POINTS:  # the extremes of each stretch stay, and so does a spike
        parts = np.array_split(rows, MOST_POINTS // 2)
        rows = np.unique([part[[values[part].argmin(), values[part].argmax()]] for part in parts])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    xs = rows / (len(values) - 1) * 100
    ys = (high - values[rows]) / (high - low) * 100
    return Trace(name, low, high, " ".join(f"{x:.1f},{y:.0f}" for x, y in zip(xs, ys, strict=True)))
