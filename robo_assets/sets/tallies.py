"""The units of a set: each tallies the states and actions of some training episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robo_assets.core.digest import digest
from robo_assets.core.plan import JobResult, Outcome, Unit
from robo_assets.episodes.record import ACTION, STATE
from robo_assets.episodes.set_index import Member, feature_key
from robo_assets.formats.so100_index import Stats
from robo_assets.sets.idle import IdleRule
from robo_assets.sets.reading import Files, content_key, member_signals, signals_only, unit_groups
from robo_assets.sets.statistics import Tally, exact_statistics

_VERSION = 2
_BYTES_PER_VALUE = 10  # if none ever repeats


def tally_units(members: Sequence[Member], files: Files, idle: IdleRule | None) -> Iterator[Unit]:
    """With `idle`, each unit's data is its members' cuts, and held-out ones are read for theirs."""
    for group in unit_groups([member for member in members if idle or member.split == "train"]):
        is_tallied = [member.split == "train" for member in group]
        bare = [signals_only(member, (STATE, ACTION)) for member in group]
        paths = [path for member in bare for path in member.episode.paths]
        dims = sum(signal.dim or 0 for signal in bare[0].episode.signals.values())
        yield Unit(
            key=digest("tally", _VERSION, content_key(bare, files), idle, is_tallied),
            base=Path(paths[0]),
            job=TallyRows(bare, {path: files[path] for path in paths}, idle, is_tallied),
            output_bytes=sum(member.num_steps for member in bare) * dims * _BYTES_PER_VALUE,
        )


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


@dataclass(frozen=True)
class TallyRows:
    members: Sequence[Member]
    files: Files
    idle: IdleRule | None
    is_tallied: Sequence[bool]

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        tallies = {name: Tally(folder / name) for name in self.members[0].episode.signals}
        cuts, signals = [], member_signals(self.members, self.files)
        for member, values, is_tallied in zip(self.members, signals, self.is_tallied, strict=True):
            cuts.append(cut := self.idle.cut(member, values) if self.idle else None)
            for name, tally in tallies.items() if is_tallied else ():
                tally.add(values[name][slice(*cut or (None,))])
        for tally in tallies.values():
            tally.flush()
        return JobResult(cuts if self.idle else None)
