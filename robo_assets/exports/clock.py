"""Every export has an even clock. This tells how far the recorded one is from it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.sets.index import SetIndex

EVEN_SECONDS = 2e-3  # float32 stamps are this far off after some hours


def clock_distance(seconds: NDArray[Any], fps: float) -> float:
    """The most seconds between a row's recorded time and its even one."""
    return float(np.abs(seconds - seconds[0] - np.arange(len(seconds)) / fps).max())


def uneven_clock(index: SetIndex, distances: Sequence[float]) -> Iterator[Finding]:
    uneven = [
        pair for pair in zip(distances, index.episodes, strict=True) if pair[0] > EVEN_SECONDS
    ]
    if uneven:
        worst, member = max(uneven, key=lambda pair: pair[0])
        cause = (
            f"In {counted(len(uneven), 'episode')}, the recording's clock is not the export's even "
            f"one. The worst distance is {worst * 1000:,.1f} ms, in {member.episode.id}."
        )
        report = warning if worst > 1 / index.fps else info
        remedy = "Each row keeps its own frame. Exclude an episode if its timing matters."
        yield report("clock_evened", member.episode.paths[0], cause, remedy)
