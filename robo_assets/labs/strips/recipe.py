"""The asset `frame_shards`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from robo_assets import storage
from robo_assets.core.errors import BadInput, FindingError, did_you_mean
from robo_assets.core.findings import Finding, warning
from robo_assets.core.home import Home
from robo_assets.core.inputs import InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.names import counted, printable, some
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request, Scope, TrainerUse, Upstream
from robo_assets.episode.record import Episode
from robo_assets.labs.strips.discovery import StripListing, list_strips
from robo_assets.labs.strips.settings import StripSettings
from robo_assets.storage.listing import unreadable
from robo_assets.table.source import EpisodeSource, identified

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_PICTURES = 6
_WHY_NOT_EXCLUDABLE = (
    "is a strip, and a strip cannot be excluded: the task's .pt file matches its rows to "
    "frames by position alone, so every later frame would get the wrong action and reward. "
    "Leave the whole task out with `tasks` under [strips] (for `convert`, --tasks), or add "
    "source <> 'strips' to a query."
)


class FrameShards(EpisodeSource[StripSettings]):
    asset = "frame_shards"
    description = "Each task's frames in order, as uint8 shards of equal length with an index."
    version = 1
    format = "pt"
    partitioned_by = "task"
    uses = ("target_size", "shard_size", "unchecked_labels")
    settles_whole = True
    trainer_use = TrainerUse(
        read_in_place=(".pt",), splits_by_folder=True, why_not_excludable=_WHY_NOT_EXCLUDABLE
    )

    def partitions(self, scope: Scope[StripSettings], upstream: Upstream) -> Sequence[str]:
        present, absent = _requested_partitions(scope)
        # An absent task is listed so that it fails, unless it is just part of a preset.
        failing = absent if scope.settings.tasks or not present else []
        return sorted({*present, *failing, *_listing(scope).unreadable})

    def covers(self, scope: Scope[StripSettings], name: str) -> bool:
        wanted = scope.settings.wanted_tasks
        if name in _listing(scope).unreadable:
            return True
        return (wanted is None or _task(name) in wanted) and (
            scope.settings.splits or "/" not in name
        )

    def folder(self, scope: Scope[StripSettings], name: str) -> Path:
        return scope.out(scope.settings.out, self.asset) / name

    def inputs(
        self, scope: Scope[StripSettings], name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        listing = _listing(scope)
        if name not in listing.tasks:
            if previous:
                return ()
            raise _nothing_to_read(scope, name)
        files = listing.tasks[name]

        def source(path: Path) -> InputFiles:
            exists = storage.exists(path)
            return InputFiles(
                scope.episode_id(path.relative_to(scope.raw).as_posix()),
                path,
                (str(path),) if exists else (),
                complete=not files.arriving,
                problem=None if exists else unreadable(path, FileNotFoundError()),
                supporting=path == files.labels,
            )

        return [source(path) for path in (*files.strips, files.labels) if path]

    def recognised(self, scope: Scope[StripSettings]) -> Iterator[Path]:
        listing = _listing(scope)
        yield from (scope.raw / name for name in listing.unreadable)
        for name, files in listing.tasks.items():
            yield from filter(None, (*files.strips, files.labels))
            yield from ((scope.raw / name).with_name(file) for file in files.misnamed)

    def context(self, scope: Scope[StripSettings], name: str) -> Mapping[str, Any]:
        lists = {
            "the list of misnamed strips": [
                printable(os.path.basename(finding.path)) for finding in _misnamed(scope, name)
            ],
            "the list of the preset's absent tasks": _absent_from_preset(scope, name),
        }
        return {title: names for title, names in lists.items() if names}

    def plan(self, request: Request[StripSettings]) -> Plan:
        from robo_assets.labs.strips.planning import TaskPlanner

        scope, name = request.scope, request.name
        if all(raw.supporting for raw in request.inputs):
            raise _nothing_to_read(scope, name)
        left_out = _misnamed(scope, name)
        if absent := _absent_from_preset(scope, name):
            cause = f"It has no strips for {counted(len(absent), 'task')} of the preset: "
            remedy = "Copy them if they belong here, or leave task_set out."
            left_out.append(
                warning("preset_incomplete", scope.raw, f"{cause}{some(absent)}.", remedy)
            )
        return TaskPlanner(request, self.version, left_out).plan()

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        from robo_assets.labs.strips.episode import read_episode

        return identified(read_episode(home, row, manifest), row)

    def pictures(
        self, scope: Scope[StripSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.formats.pt.tensors import read_pt
        from robo_assets.labs.strips.shards import SHARD_KEY

        first = next(output.file.path for output in manifest.files if output.frames)
        frames = read_pt(scope.home.absolute(first))[SHARD_KEY]
        spread = frames[:: max(1, len(frames) // _PICTURES)][:_PICTURES]
        return [frame.transpose(1, 2, 0).copy() for frame in spread]


def _listing(scope: Scope[StripSettings]) -> StripListing:
    splits = scope.settings.splits
    return scope.once(f"strips, {splits=}", lambda: list_strips(scope.raw, splits=splits))


def _task(name: str) -> str:
    return PurePosixPath(name).name


def _requested_partitions(scope: Scope[StripSettings]) -> tuple[list[str], list[str]]:
    """The partitions that are asked for and have strips, and the tasks that no split has."""

    def find() -> tuple[list[str], list[str]]:
        wanted = scope.settings.wanted_tasks
        present = [name for name in _listing(scope).tasks if not wanted or _task(name) in wanted]
        return sorted(present), sorted(set(wanted or ()) - set(map(_task, present)))

    return scope.once("wanted strip tasks", find)


def _absent_from_preset(scope: Scope[StripSettings], name: str) -> list[str]:
    """A finding needs a partition, so the first one speaks for the preset."""
    present, absent = _requested_partitions(scope)
    return absent if not scope.settings.tasks and present[:1] == [name] else []


def _misnamed(scope: Scope[StripSettings], name: str) -> list[Finding]:
    files = _listing(scope).tasks.get(name)
    return [
        warning(
            "strip_misnamed",
            (scope.raw / name).with_name(file),
            "It is left out, as its name is not quite <task>-<number>.png.",
            "Rename it if it is a strip, or else move it away.",
        )
        for file in (files.misnamed if files else ())
    ]


def _nothing_to_read(scope: Scope[StripSettings], name: str) -> FindingError:
    listing = _listing(scope)
    if name in listing.unreadable:
        return BadInput.of(listing.unreadable[name])
    if misnamed := _misnamed(scope, name):
        return BadInput.of(replace(misnamed[0], severity="error"))
    known = {printable(_task(partition)) for partition in listing.tasks}
    return BadInput(
        "task_without_strips",
        scope.raw / f"{name}-0.png",
        "This task was asked for, but it has no strips.",
        f"Copy them, or ask for other tasks. {did_you_mean(_task(name), known)}",
    )
