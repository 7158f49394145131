"""What a cache is to hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Scope
from robo_assets.episode.stream import Stream
from robo_assets.sets.index import Member, read_set
from robo_assets.sets.reading import Files, signals_only


@dataclass(frozen=True)
class SetContents:
    ids: Sequence[str]
    rows: Sequence[Member]  # of each episode: the signals and the steps that the loader reads
    cameras: Sequence[Sequence[Stream]]  # of each episode, whole
    steps: Sequence[Sequence[int]]  # those of each episode's cameras that the set shows
    sizes: list[tuple[int, int]]
    files: Files


def of_general_set(scope: Scope[Any], built: Manifest) -> SetContents:
    index = read_set(scope.home, built)
    members = index.episodes
    return SetContents(
        ids=[member.episode.id for member in members],
        rows=[replace(signals_only(m, index.features), dataset=m.dataset) for m in members],
        cameras=[member.episode.cameras for member in members],
        steps=[member.source_steps for member in members],
        sizes=list(index.cameras.values()),
        files=index.files,
    )
