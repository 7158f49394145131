"""What a LeRobot dataset stores for trainers besides its streams, for `diff` to compare."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import Episode
from robo_assets.formats.lerobot.info import INFO_FILE
from robo_assets.formats.lerobot.keys import SOURCE_EPISODE
from robo_assets.formats.parquet import open_parquet

_STATISTICS, _OPENPI_STATISTICS = "meta/stats.json", "norm_stats.json"
_EPISODE_STATISTICS = "meta/episodes_stats.jsonl"
# The other keys only say how the files are packed and encoded.
_DECLARED = ("fps", "splits", "total_episodes", "total_frames")
_OF_A_FEATURE = ("dtype", "shape", "names")
_COMPARED_OTHERWISE = {"task_index", SOURCE_EPISODE, "timestamp"}


def declared(root: Path) -> dict[str, Any]:
    """Its info.json. Empty for a folder that is no LeRobot dataset."""
    if not (path := root / INFO_FILE).exists():
        return {}
    with _parsing(path):
        return dict(json.loads(path.read_bytes()))


def dataset_statistics(root: Path) -> dict[str, Any]:
    openpi = stored_statistics(root / _OPENPI_STATISTICS, "norm_stats")
    named = {f"{_OPENPI_STATISTICS}: {name}": values for name, values in openpi.items()}
    return stored_statistics(root / _STATISTICS) | named


def stored_statistics(path: Path, within: str | None = None) -> dict[str, Any]:
    """By "<key> <measure>". A set's index has such a file too."""
    if not path.exists():
        return {}
    with _parsing(path):
        stored = json.loads(path.read_bytes())
        return {
            f"{key} {measure}": np.array(values, float).ravel()
            for key, measures in (stored[within] if within else stored).items()
            for measure, values in measures.items()
        }


def details(root: Path, episodes: Sequence[Episode]) -> dict[str, str]:
    """What it declares, each column that is no stream, and the episodes' own statistics."""
    hashes: dict[str, xxh3_64] = defaultdict(xxh3_64)
    for name, values in _columns(root, episodes):
        hashes[name].update("".join(f"{value!r}," for value in values).encode())
    info = declared(root)
    stated = {key: info.get(key) for key in _DECLARED} if info else {}
    with _parsing(root / INFO_FILE):
        for name, feature in info.get("features", {}).items():
            stated[f"the feature {name}"] = [feature.get(key) for key in _OF_A_FEATURE]
    texts = {f"{key} of info.json": json.dumps(value) for key, value in stated.items()}
    return texts | {name: f"digest {one.hexdigest()}" for name, one in hashes.items()}


def _columns(root: Path, episodes: Sequence[Episode]) -> Iterator[tuple[str, list[Any]]]:
    streams = [stream for episode in episodes for stream in episode.streams]
    compared = _COMPARED_OTHERWISE.union(*(stream.recorded_as for stream in streams))
    for path in dict.fromkeys(one.path for one in streams if one.data.reader == "parquet"):
        with open_parquet(path) as file:
            names = [name for name in file.schema_arrow.names if name not in compared]
            yield from _lists("the column", file.read(names))
    for listing in sorted(root.glob("meta/episodes/*/*.parquet")):
        with open_parquet(listing) as file:
            names = [name for name in file.schema_arrow.names if name.startswith("stats/")]
            yield from _lists("the episodes'", file.read(names))
    if (lines := root / _EPISODE_STATISTICS).exists():
        with _parsing(lines):
            for entry in map(json.loads, filter(bytes.strip, lines.read_bytes().splitlines())):
                for key, measures in entry["stats"].items():
                    for measure, values in measures.items():
                        yield f"the episodes' stats/{key}/{measure}", [values]


def _lists(label: str, table: pa.Table) -> Iterator[tuple[str, list[Any]]]:
    return ((f"{label} {name}", table[name].to_pylist()) for name in table.column_names)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, KeyError):
        cause = "It is not the JSON that the format asks for."
        raise BadInput("description_invalid", path, cause, "Copy it again.") from None
