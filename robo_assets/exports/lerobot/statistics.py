"""The statistics that LeRobot keeps of each episode and of a whole dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from robo_assets.episode.record import EXTRA, Episode
from robo_assets.exports.lerobot.depth import ExportedImages
from robo_assets.exports.lerobot.videos import MEASURES, ExportedVideo, measures
from robo_assets.exports.steps import Columns
from robo_assets.sets.index import Feature, feature_key
from robo_assets.sets.statistics import Tally, exact_statistics

Stats = dict[str, dict[str, list[Any]]]  # by feature, and then by measure


Sampled = ExportedVideo | ExportedImages

_WIDEST_EXTRA = 256  # no policy reads such a column, and each number's statistics take time


def episode_statistics(columns: Columns, videos: Mapping[str, Sampled]) -> Stats:
    stats: Stats = {}
    for name, values in _numeric(columns).items():
        if not np.isfinite(numbers := values.astype(np.float64)).all():
            continue
        stats[name] = {**measures(numbers), "count": [len(values)]}
    for name, video in videos.items():
        shaped = {key: [[[value]] for value in rgb] for key, rgb in video.colours.items()}
        stats[name] = {**shaped, "count": [video.sampled]}
    return stats


def without_padding(own: Stats, episode: Episode, of_set: Stats) -> Stats:
    """An episode's statistics, with the set's for the joints that it lacks.

    lerobot pools the episodes' statistics, and these leave the result as it is without them.
    """
    filled = dict(own)
    for name, signal in episode.vectors.items():
        key, real = feature_key(name), signal.real_dim
        if real != signal.dim:
            filled[key] = {
                measure: values
                if measure == "count"
                else values[:real] + of_set[key][measure][real:]
                for measure, values in own[key].items()
            }
    return filled


def picture_statistics(videos: Sequence[Sampled]) -> dict[str, list[Any]]:
    """Of the sampled frames, each (channels, 1, 1)."""
    colours = {key: np.array([video.colours[key] for video in videos]) for key in MEASURES}
    weights = [video.sampled for video in videos]
    mean = np.average(colours["mean"], axis=0, weights=weights)
    spread = colours["std"] ** 2 + (colours["mean"] - mean) ** 2
    pooled = {
        "min": colours["min"].min(axis=0),
        "max": colours["max"].max(axis=0),
        "mean": mean,
        "std": np.sqrt(np.average(spread, axis=0, weights=weights)),
    }
    shaped = {key: values.reshape(-1, 1, 1).tolist() for key, values in pooled.items()}
    return shaped | {"count": [sum(weights)]}


class ColumnTallies:
    """Exact statistics of the columns that the set itself does not cover."""

    def __init__(self, known: Stats, scratch: Path) -> None:
        self._known, self._scratch = known, scratch
        self._tallies: dict[str, tuple[Tally, NDArray[np.float64]]] = {}

    def add(self, columns: Columns) -> None:
        for name, values in _numeric(columns).items():
            if name not in self._known:
                # Tallies are float32. Counted from its first row, a clock keeps its digits.
                first = values[0].astype(np.float64) * (values.dtype.itemsize > 4)
                fresh = Tally(self._scratch / f"tally-{len(self._tallies)}"), first
                tally, origin = self._tallies.setdefault(name, fresh)
                tally.add(values - origin)

    def statistics(self) -> Stats:
        stats = dict(self._known)
        for name, (tally, origin) in self._tallies.items():
            tally.flush()
            stats[name] = msgspec.to_builtins(exact_statistics([tally.path], len(origin)))
            for measure in stats[name].keys() - {"std", "count"}:
                stats[name][measure] = (stats[name][measure] + origin).tolist()
        return stats


def _numeric(columns: Columns) -> Columns:
    """lerobot refuses statistics of a key with "image" in it, unless they are a picture's."""
    return {
        name: values
        for name, values in columns.items()
        if values.dtype != object and "image" not in name
        if not (name.startswith(EXTRA) and values.shape[1] > _WIDEST_EXTRA)
    }


def in_shapes(stats: Stats, features: Mapping[str, Feature]) -> Stats:
    """A tensor's statistics have its shape."""
    shaped = dict(stats)
    for name, feature in features.items():
        if feature.axes and name in stats:
            shaped[name] = {
                measure: own if measure == "count" else np.reshape(own, feature.axes).tolist()
                for measure, own in stats[name].items()
            }
    return shaped
