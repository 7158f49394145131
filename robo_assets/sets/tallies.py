"""The units of a set: each tallies the states and actions of some episodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.plan import JobResult, Outcome, Unit
from robo_assets.episode.record import ACTION, STATE
from robo_assets.sets.extents import Extents
from robo_assets.sets.features import Joints
from robo_assets.sets.idle import IdleRule
from robo_assets.sets.index import Member, Stats, feature_key
from robo_assets.sets.reading import Files, content_key, member_signals, signals_only
from robo_assets.sets.statistics import Tally, exact_statistics
from robo_assets.sets.transforms.padding import unpadded
from robo_assets.sets.transforms.shapes import shape_of
from robo_assets.sets.transforms.subtraction import row_by_row

_VERSION = 5
_RANGE = (0.05, 0.95)  # quantiles, so that a glitch or a short reach does not widen it
_RANGE_FRAMES = 20_000  # about as many of a unit's frames are kept to find it
_BYTES_PER_VALUE = 10  # if none ever repeats
_EXTENTS = "_extents.npy"


def tally_units(
    groups: Sequence[Sequence[Member]], files: Files, rule: IdleRule | None, joints: Joints
) -> Iterator[Unit]:
    """The members of a group have one shape. Only their real joints are tallied."""
    for group in groups:
        idle = rule and replace(rule, features=joints[shape_of(group[0].episode)])
        is_tallied = [member.split == "train" for member in group]
        bare = [signals_only(member, (STATE, ACTION)) for member in group]
        bare = [replace(member, episode=unpadded(member.episode)) for member in bare]
        paths = [path for member in bare for path in member.episode.paths]
        dims = sum(signal.dim or 0 for signal in bare[0].episode.signals.values())
        yield Unit(
            key=digest("tally", _VERSION, content_key(bare, files), idle, is_tallied),
            base=Path(paths[0]),
            job=TallyRows(bare, {path: files[path] for path in paths}, idle, is_tallied),
            output_bytes=sum(member.num_steps for member in bare) * dims * _BYTES_PER_VALUE,
        )


def tally_here(unit: Unit, scratch: Path) -> Outcome:
    """Runs a unit in this process. A set needs that if the tallies made it leave episodes out."""
    folder = Path(mkdtemp(dir=scratch))
    data = unit.job.run(folder, ()).data
    return Outcome(data, {path.name: path for path in folder.iterdir()}, (), None)


def set_statistics(member: Member, outcomes: Sequence[Outcome]) -> Stats:
    """`member` is any of the set's."""
    signals = member.episode.signals
    return {
        feature_key(name): exact_statistics(
            [outcome.files[name] for outcome in outcomes], signals[name].dim or 0
        )
        for name in (STATE, ACTION)
        if name in signals
    }


def episode_extents(member: Member, outcomes: Sequence[Outcome]) -> dict[str, Extents]:
    """With a row for each of the set's members. `member` is any of them."""
    extents = {}
    for name in (name for name in (STATE, ACTION) if name in member.episode.signals):
        ends = np.concatenate([np.load(outcome.files[name + _EXTENTS]) for outcome in outcomes])
        extents[name] = Extents(ends[:, 0].astype(np.float64), ends[:, 1].astype(np.float64))
    return extents


@dataclass(frozen=True)
class TallyRows:
    """Its data: each member's cuts, the frames tallied, and their joints' low and high ends.

    Only training episodes are tallied, but each member's own ends go to a file.
    """

    members: Sequence[Member]
    files: Files
    idle: IdleRule | None
    is_tallied: Sequence[bool]

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        tallies = {name: Tally(folder / name) for name in self.members[0].episode.signals}
        samples: dict[str, list[Any]] = defaultdict(list)
        extents: dict[str, list[Any]] = defaultdict(list)
        stride = 1 + sum(member.num_steps for member in self.members) // _RANGE_FRAMES
        cuts, frames, signals = [], 0, member_signals(self.members, self.files)
        for member, values, is_tallied in zip(self.members, signals, self.is_tallied, strict=True):
            cuts.append(own := self.idle.cuts(member, values) if self.idle else [])
            for name in tallies:
                rising = np.sort(values[name], axis=0)
                fringe = int(_RANGE[0] * len(rising))
                extents[name].append(rising[[fringe, -1 - fringe]])
            if is_tallied:
                kept = np.concatenate([np.arange(*cut) for cut in own]) if own else slice(None)
                frames += len(values[ACTION][kept])
                exported = row_by_row(member.episode, values)
                for name, tally in tallies.items():
                    tally.add(exported[name][kept])
                    samples[name].append(values[name][kept][::stride].astype(np.float64))
        for name, tally in tallies.items():
            tally.flush()
            np.save(folder / (name + _EXTENTS), np.array(extents[name]))
        ranges = {
            name: np.quantile(np.vstack(its), _RANGE, axis=0).tolist()
            for name, its in samples.items()
        }
        return JobResult({"cuts": cuts if self.idle else [], "frames": frames, "ranges": ranges})
