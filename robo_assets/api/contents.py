"""What an export or a set holds, in the one form in which any two are compared."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from robo_assets.api.episode import Episode
from robo_assets.api.reading import Damaged, find_episodes
from robo_assets.api.samples import OpenFiles, Samples
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.record import ACTION, TIMESTAMP
from robo_assets.formats.lerobot.keys import SOURCE_SPLIT, TRAIN
from robo_assets.labs.so100.index_format import Index
from robo_assets.labs.so100.index_reader import so100_contents
from robo_assets.records import manifests
from robo_assets.sets import index as set_index
from robo_assets.sets.contents import set_contents

# Pictures are decoded when they are compared, and a damaged one raises then.
_QUICK_CHECKS = {"lerobot": {"check_frames": "keyframes"}}
_LEROBOT_STATISTICS = "meta/stats.json"


@dataclass(frozen=True)
class Part:
    """One episode of a dataset. A recording may give several."""

    source_id: str
    frames: int
    tasks: str
    split: str
    identity: str  # by which it is known among the parts of one recording
    steps: str | None = None  # of the recording, where a set's index says them
    fields: Mapping[str, str] = field(default_factory=dict)
    episode: Episode | None = None  # None in a set, which holds no values


@dataclass(frozen=True)
class Contents:
    parts: Sequence[Part]
    rate: str | None
    robot: str | None
    streams: Mapping[str, str]  # by key, the type and shape in words
    statistics: Mapping[str, Any]  # by "<key> <measure>"
    stored_statistics: Mapping[str, Any] = field(default_factory=dict)  # those that trainers read


def export_contents(roots: Sequence[Path], files: OpenFiles) -> Contents:
    """Raises BadInput if an episode is damaged, as it would seem to have gone."""
    episodes = []
    for found in (one for root in roots for one in find_episodes([root], _QUICK_CHECKS, files)):
        if isinstance(found, Damaged):
            raise found.error()
        if not isinstance(found, Finding):
            episodes.append(found)
        elif found.severity == "error":
            raise BadInput.of(found)
    forms: dict[str, list[str]] = {}
    for key, samples in (item for episode in episodes for item in episode.items()):
        if key != TIMESTAMP:  # only LeRobot stores it
            forms.setdefault(key, []).append(_form(samples))
    trained_on = [episode for episode in episodes if episode.split in (None, TRAIN)]
    stored = roots[0] / _LEROBOT_STATISTICS
    return Contents(
        parts=list(map(_part, episodes)),
        rate=_either(f"{episode.fps:g} fps" for episode in episodes if episode.fps),
        robot=_either(episode.robot_type for episode in episodes),
        streams={key: _either(own) or "" for key, own in forms.items()},
        statistics=_statistics(trained_on or episodes, forms),
        stored_statistics=_stored_statistics(stored) if stored.exists() else {},
    )


def index_contents(path: Path, asset: str) -> Contents:
    """Of the index.json of a set, or of an SO-100 index."""
    if asset == set_index.KIND:
        held = set_contents(manifests.read(path, set_index.SetIndex, set_index.upgraded_index))
    else:
        held = so100_contents(manifests.read(path, Index))
    entries, parts = held.all_entries(), []
    for number, frames in enumerate(held.lengths):
        entry = entries[number]
        steps = f"{entry.raw_step(0)}:{entry.raw_step(frames - 1) + 1}"
        tasks = _tasks((first, task) for first, task, _ in entry.tasks)
        fields = {"weight": f"{held.weights[number]:g}"}
        parts.append(
            Part(entry.episode.id, frames, tasks, held.splits[number], steps, steps, fields)
        )
    streams = {
        set_index.feature_key(name): _described(one.dtype, one.shape, one.names, one.control)
        for name, one in held.features.items()
    }
    for name, size in held.sizes.items():
        depth = held.depth.get(name)
        form = _described(depth.dtype, size) if depth else _described("uint8", (*size, 3))
        streams[set_index.camera_key(name)] = form
    stored = path.with_name(set_index.STATS_FILE)
    statistics = _stored_statistics(stored) if stored.exists() else {}
    return Contents(parts, f"{held.fps:g} fps", held.robot_type, streams, statistics)


def _part(episode: Episode) -> Part:
    return Part(
        # Two datasets in folders of other names still have the same episodes.
        source_id=episode.source_id or _own_name(episode),
        frames=len(episode),
        tasks=_tasks([(0, episode.task), *episode.task_changes]),
        split=episode.split or TRAIN,
        identity=xxh3_64_hexdigest(episode[ACTION][:].tobytes()) if ACTION in episode else "",
        fields={
            name: json.dumps(value, sort_keys=True, default=str)
            for name, value in episode.metadata.items()
            if name != SOURCE_SPLIT and value is not None
        },
        episode=episode,
    )


def _own_name(episode: Episode) -> str:
    _, mark, part = episode.id.rpartition("#")
    return f"#{part}" if mark else episode.id.partition("/")[2]


def _tasks(changes: Iterable[tuple[int, str]]) -> str:
    return "; ".join(f"from frame {first}: {task}" if first else task for first, task in changes)


def _either(texts: Iterable[str | None]) -> str | None:
    return " or ".join(sorted(set(filter(None, texts)))) or None


def _form(samples: Samples) -> str:
    dtype = "string" if samples.dtype.kind == "O" else samples.dtype.name
    return _described(dtype, samples.shape[1:], samples.names, samples.control)


def _described(
    dtype: str, shape: Sequence[int], names: Sequence[str] = (), control: str = "unknown"
) -> str:
    words = [f"{dtype} {list(shape)}"]
    if control != "unknown":
        words.append(control)
    if names:
        words.append(f"({', '.join(names)})")
    return " ".join(words)


def _statistics(episodes: Sequence[Episode], keys: Iterable[str]) -> dict[str, Any]:
    """From the rows, since not every format stores any."""
    statistics = {}
    for key in keys:
        streams = [episode[key] for episode in episodes if key in episode]
        are_numbers = all(not one.stream.is_camera and one.dtype.kind in "biuf" for one in streams)
        if are_numbers and len({one.shape[1:] for one in streams}) == 1:
            rows = np.concatenate([one[:].reshape(len(one), -1) for one in streams], dtype=float)
            with np.errstate(all="ignore"):
                for measure in ("mean", "std", "min", "max"):
                    statistics[f"{key} {measure}"] = getattr(rows, measure)(axis=0)
    return statistics


def _stored_statistics(path: Path) -> dict[str, Any]:
    try:
        return {
            f"{key} {measure}": np.array(values, float).ravel()
            for key, measures in json.loads(path.read_bytes()).items()
            for measure, values in measures.items()
            if measure != "count"
        }
    except (ValueError, TypeError, AttributeError):
        cause = "It is no JSON object of statistics."
        raise BadInput("description_invalid", path, cause, "Copy it again.") from None
