"""What an export or a set holds, in the one form in which any two are compared."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from robo_assets.api import lerobot_extras as extras
from robo_assets.api.episode import Episode
from robo_assets.api.reading import Damaged, find_episodes
from robo_assets.api.samples import OpenFiles, Samples
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.names import counted
from robo_assets.episode import record
from robo_assets.episode.left_out import OUTSIDE_EPISODES
from robo_assets.episode.record import ACTION, PAIRING, TIMESTAMP
from robo_assets.formats.lerobot.keys import SOURCE_SPLIT, TRAIN
from robo_assets.labs.so100.index_format import Index
from robo_assets.labs.so100.index_reader import so100_contents
from robo_assets.records import manifests
from robo_assets.sets import index as set_index
from robo_assets.sets.contents import set_contents
from robo_assets.sets.settings import VALIDATION_SUFFIX

# Pictures are decoded when they are compared, and a damaged one raises then.
_QUICK_CHECKS = {"lerobot": {"check_frames": "keyframes"}}
_SPLITS = {None: TRAIN, "val": "validation"}  # by a format's own word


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
    rate: str | None = None
    robot: str | None = None
    streams: Mapping[str, str] = field(default_factory=dict)  # by key, the type and shape in words
    episode: Episode | None = None  # None in a set, which holds no values


@dataclass(frozen=True)
class Contents:
    parts: Sequence[Part]
    format: str
    statistics: Mapping[str, Any]  # of the rows, by "<key> <measure>"
    stored_statistics: Mapping[str, Any]  # those that trainers read
    # Whatever else it stores. Only two of one format store the same things.
    details: Callable[[], Mapping[str, str]] = dict


class _Export:
    """The episodes of a dataset's folder, and of the held-out share beside an export of ours."""

    def __init__(self, root: Path, files: OpenFiles) -> None:
        """Raises BadInput if an episode is damaged, as it would seem to have gone."""
        self._shares: dict[Path, list[Episode]] = {}
        self._warnings: dict[Path, list[Finding]] = {}
        self._read(root, files)
        self.is_ours = any(episode.source_id for episode in self._shares[root])
        beside = Path(f"{root}{VALIDATION_SUFFIX}")
        # One that has records is an export of its own.
        if self.is_ours and any(beside.glob("[!.]*")) and not Home(beside).exists:
            self._read(beside, files)

    def _read(self, root: Path, files: OpenFiles) -> None:
        episodes: list[Episode] = []
        findings: list[Finding] = []
        for found in find_episodes([root], _QUICK_CHECKS, files):
            if isinstance(found, Damaged):
                raise found.error()
            if isinstance(found, Episode):
                episodes.append(found)
                findings += found.findings
            elif found.severity == "error":
                raise BadInput.of(found)
            else:
                findings.append(found)
        self._shares[root] = episodes
        self._warnings[root] = [one for one in findings if one.severity == "warning"]

    def contents(self, *, by_id: bool) -> Contents:
        """Without `by_id`, episodes are named by their place in the folder, whatever its name."""
        parts = []
        stored: dict[str, Any] = {}
        for label, root, episodes in self._labelled():
            for episode in episodes:
                name = episode.source_id or episode.id if by_id else _place(root, episode)
                parts.append(_part(name, episode))
            stored |= {label + name: one for name, one in extras.dataset_statistics(root).items()}
        trained_on = [part for part in parts if part.split == TRAIN] or parts
        root, episodes = next(iter(self._shares.items()))
        sources = sorted({episode.id.partition("/")[0] for episode in episodes})
        format = f"{sources} {extras.declared(root).get('codebase_version')}"
        statistics = _statistics([part.episode for part in trained_on if part.episode is not None])
        return Contents(parts, format, statistics, stored, self._details)

    def _labelled(self) -> Iterator[tuple[str, Path, list[Episode]]]:
        for label, share in zip(("", "held out: "), self._shares.items(), strict=False):
            yield label, *share

    def _details(self) -> dict[str, str]:
        details: dict[str, str] = {}
        for label, root, episodes in self._labelled():
            records = [episode.record for episode in episodes]
            stated = defaultdict(list)
            for name, value in (pair for one in records for pair in _stated(one)):
                stated[name].append(json.dumps(value, sort_keys=True))
            own = {name: " or ".join(dict.fromkeys(texts)) for name, texts in stated.items()}
            own |= extras.details(root, records)
            # Reading passes over what it only warns of, such as a list that the rows contradict.
            rules = Counter(one.rule for one in self._warnings[root])
            own |= {f"the warning {rule}": counted(count, "time") for rule, count in rules.items()}
            details |= {label + name: text for name, text in own.items()}
        return details


def _stated(episode: record.Episode) -> Iterator[tuple[str, Any]]:
    yield from episode.dataset_fields.items()
    yield "license", episode.license
    for stream in episode.vectors.values():
        yield f"the slices of {stream.name}", [stream.parts, stream.absolute_parts]
    for name, reason in episode.left_out.items():
        if reason != OUTSIDE_EPISODES:  # such as a user's notes
            yield name, f"not read, as {reason}"


def export_contents(old: Path, new: Path, files: OpenFiles) -> tuple[Contents, Contents]:
    """An export names its raw episodes, so it pairs up with another, or with its recording."""
    before, after = _Export(old, files), _Export(new, files)
    by_id = before.is_ours or after.is_ours
    return before.contents(by_id=by_id), after.contents(by_id=by_id)


def index_contents(path: Path, asset: str) -> Contents:
    """Of the index.json of a set, or of an SO-100 index."""
    if asset == set_index.KIND:
        held = set_contents(manifests.read(path, set_index.SetIndex, set_index.upgraded_index))
    else:
        held = so100_contents(manifests.read(path, Index))
    streams = {
        set_index.feature_key(name): _described(one.dtype, one.shape, one.names, one.control)
        for name, one in held.features.items()
    }
    for name, size in held.sizes.items():
        depth = held.depth.get(name)
        form = _described(depth.dtype, size) if depth else _described("uint8", (*size, 3))
        streams[set_index.camera_key(name)] = form
    entries, parts = held.all_entries(), []
    for number, frames in enumerate(held.lengths):
        entry = entries[number]
        steps = f"{entry.raw_step(0)}:{entry.raw_step(frames - 1) + 1}"
        part = Part(
            source_id=entry.episode.id,
            frames=frames,
            tasks=_tasks((first, task) for first, task, _ in entry.tasks),
            split=held.splits[number],
            identity=steps,
            steps=steps,
            fields={"weight": f"{held.weights[number]:.12g}"},
            rate=_rate(held.fps),
            robot=held.robot_type,
            streams=streams,
        )
        parts.append(part)
    statistics = extras.stored_statistics(path.with_name(set_index.STATS_FILE))
    return Contents(parts, asset, {}, statistics)


def _part(name: str, episode: Episode) -> Part:
    fields = episode.metadata | {PAIRING: episode.record.pairing, SOURCE_SPLIT: None}
    return Part(
        source_id=name,
        frames=len(episode),
        tasks=_tasks([(0, episode.task), *episode.task_changes]),
        split=_SPLITS.get(episode.split, episode.split or ""),
        identity=xxh3_64_hexdigest(episode[ACTION][:].tobytes()) if ACTION in episode else "",
        fields={
            name: json.dumps(value, sort_keys=True, default=str)
            for name, value in fields.items()
            if value is not None
        },
        rate=_rate(episode.fps),
        robot=episode.robot_type,
        # Only LeRobot always stores a timestamp.
        streams={key: _form(samples) for key, samples in episode.items() if key != TIMESTAMP},
        episode=episode,
    )


def _place(root: Path, episode: Episode) -> str:
    """An id has the source, and then the folder's name, perhaps after that of its owner."""
    name = episode.id.partition("/")[2]
    within = re.search(f"(?:^|/){re.escape(root.name)}(?:/|(?=#)|$)(.*)", name)
    return (within[1] or "the episode") if within else name[max(0, name.rfind("#")) :]


def _rate(fps: float | None) -> str | None:
    return f"{fps:.12g} fps" if fps else None


def _tasks(changes: Iterable[tuple[int, str]]) -> str:
    return "; ".join(f"from frame {first}: {task}" if first else task for first, task in changes)


def _form(samples: Samples) -> str:
    dtype = "string" if samples.dtype.kind == "O" else samples.dtype.name
    form, depth = (
        _described(dtype, samples.shape[1:], samples.names, samples.control),
        samples.stream.depth,
    )
    return f"{form} in {depth.unit}" if depth and depth.unit else form


def _described(
    dtype: str, shape: Sequence[int], names: Sequence[str] = (), control: str = "unknown"
) -> str:
    words = [f"{dtype} {list(shape)}"]
    if control != "unknown":
        words.append(control)
    if names:
        words.append(f"({', '.join(names)})")
    return " ".join(words)


def _statistics(episodes: Sequence[Episode]) -> dict[str, Any]:
    """From the rows, since not every format stores any."""
    statistics = {}
    for key in dict.fromkeys(key for episode in episodes for key in episode if key != TIMESTAMP):
        streams = [episode[key] for episode in episodes if key in episode]
        are_numbers = all(not one.stream.is_camera and one.dtype.kind in "biuf" for one in streams)
        if are_numbers and len({one.shape[1:] for one in streams}) == 1:
            rows = np.concatenate([one[:].reshape(len(one), -1) for one in streams], dtype=float)
            with np.errstate(all="ignore"):
                for measure in ("mean", "std", "min", "max"):
                    statistics[f"{key} {measure}"] = getattr(rows, measure)(axis=0)
    return statistics
