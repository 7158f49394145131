"""The asset `frame_shards`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from robo_assets.core.errors import BadInput, FindingError, did_you_mean
from robo_assets.core.findings import warning
from robo_assets.core.listing import unreadable
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import printable
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Recipe, Request, Scope, Upstream
from robo_assets.core.sources import Source
from robo_assets.recipes.strips.discovery import Survey, survey
from robo_assets.recipes.strips.settings import StripSettings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_PICTURES = 6


class FrameShards(Recipe[StripSettings]):
    asset = "frame_shards"
    description = "Each task's frames in order, as uint8 shards of equal length with an index."
    version = 1
    format = "pt"
    partitioned_by = "task"
    uses = ("target_size", "shard_size")
    settles_whole = True

    def partitions(self, scope: Scope[StripSettings], upstream: Upstream) -> Sequence[str]:
        found = _survey(scope)
        names = {name for name in found.tasks if self.covers(scope, name)}
        # A task that was asked for but is in no split is listed all the same, so that it fails.
        absent = set(scope.settings.wanted_tasks or ()) - set(map(_task, names))
        return sorted({*names, *absent, *found.unreadable})

    def covers(self, scope: Scope[StripSettings], name: str) -> bool:
        wanted = scope.settings.wanted_tasks
        if name in _survey(scope).unreadable:
            return True
        return (wanted is None or _task(name) in wanted) and (
            scope.settings.splits or "/" not in name
        )

    def folder(self, scope: Scope[StripSettings], name: str) -> Path:
        return scope.out(scope.settings.out, self.asset) / name

    def sources(
        self, scope: Scope[StripSettings], name: str, previous: Manifest | None
    ) -> Sequence[Source]:
        found = _survey(scope)
        if name not in found.tasks:
            if previous:
                return ()
            raise _nothing_to_read(scope, name)
        files = found.tasks[name]

        def source(path: Path) -> Source:
            there = os.path.exists(path)
            return Source(
                scope.episode_id(path.relative_to(scope.raw).as_posix()),
                path,
                (str(path),) if there else (),
                complete=not files.arriving,
                problem=None if there else unreadable(path, FileNotFoundError()),
                supporting=path == files.labels,
            )

        return [source(path) for path in (*files.strips, files.labels) if path]

    def context(self, scope: Scope[StripSettings], name: str) -> Mapping[str, Any]:
        misnamed = _misnamed(scope, name)
        return {"the list of misnamed strips": list(map(printable, misnamed))} if misnamed else {}

    def plan(self, request: Request[StripSettings]) -> Plan:
        from robo_assets.recipes.strips.planning import TaskPlanner

        scope, name = request.scope, request.name
        if all(each.supporting for each in request.inputs):
            raise _nothing_to_read(scope, name)
        left_out = [
            warning(
                "strip_misnamed",
                (scope.raw / name).with_name(file),
                "It is left out, as its name is not quite <task>-<number>.png.",
                "Rename it if it is a strip, or else move it away.",
            )
            for file in _misnamed(scope, name)
        ]
        return TaskPlanner(request, self.version, left_out).plan()

    def pictures(
        self, scope: Scope[StripSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.formats.pt import read_pt
        from robo_assets.recipes.strips.jobs import SHARD_KEY

        first = next(output.file.path for output in manifest.files if output.frames)
        frames = read_pt(scope.home.absolute(first))[SHARD_KEY]
        spread = frames[:: max(1, len(frames) // _PICTURES)][:_PICTURES]
        return [frame.transpose(1, 2, 0).copy() for frame in spread]


def _survey(scope: Scope[StripSettings]) -> Survey:
    splits = scope.settings.splits
    return scope.once(f"strips, {splits=}", lambda: survey(scope.raw, splits=splits))


def _task(name: str) -> str:
    return PurePosixPath(name).name


def _misnamed(scope: Scope[StripSettings], name: str) -> list[str]:
    files = _survey(scope).tasks.get(name)
    return files.misnamed if files else []


def _nothing_to_read(scope: Scope[StripSettings], name: str) -> FindingError:
    found = _survey(scope)
    if name in found.unreadable:
        return BadInput.of(found.unreadable[name])
    known = {printable(_task(each)) for each in found.tasks}
    return BadInput(
        "task_without_strips",
        scope.raw / f"{name}-0.png",
        "This task was asked for, but it has no strips.",
        f"Copy them, or ask for other tasks. {did_you_mean(_task(name), known)}",
    )
