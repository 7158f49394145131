"""The asset `clip_cache`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request, Scope, TrainerUse, Upstream
from robo_assets.episode.record import Episode
from robo_assets.labs.clips import discovery
from robo_assets.labs.clips.settings import ClipSettings
from robo_assets.records.summaries import outline
from robo_assets.table.source import EpisodeSource, identified

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_PICTURES = 6


class ClipCache(EpisodeSource[ClipSettings]):
    asset = "clip_cache"
    description = "Short clips of consecutive frames from each episode, as float32 tensors."
    version = 2
    format = "pt"
    partitioned_by = "task"
    uses = ("clips_per_episode", "num_frames", "size", "seed", "frame_glob")
    honours_exclusions = True
    honours_edits = ("keep",)
    trainer_use = TrainerUse(shared_globs=("*.pt",))

    def partitions(self, scope: Scope[ClipSettings], upstream: Upstream) -> Sequence[str]:
        return [
            task
            for task in discovery.tasks(scope)
            if self.covers(scope, task)
            and (discovery.episode_names(scope, task) or discovery.task_source(scope, task))
        ]

    def covers(self, scope: Scope[ClipSettings], name: str) -> bool:
        last = discovery.last_episode(scope)
        return last is None or name <= last[0]

    def folder(self, scope: Scope[ClipSettings], name: str) -> Path:
        return discovery.cache_folder(scope)

    def inputs(
        self, scope: Scope[ClipSettings], name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        if stand_in := discovery.task_source(scope, name):
            return [stand_in]
        last = discovery.last_episode(scope)
        built = {record.id for record in outline(previous).inputs} if previous else set()
        return [
            discovery.episode_source(scope, name, episode)
            for episode in discovery.episode_names(scope, name)
            if last is None
            or (name, episode) <= last
            or scope.episode_id(f"{name}/{episode}") in built
        ]

    def recognised(self, scope: Scope[ClipSettings]) -> Iterator[Path]:
        for task in discovery.tasks(scope):
            names = discovery.episode_names(scope, task)
            yield from (scope.raw / task / name for name in names)
            if discovery.task_source(scope, task):
                yield scope.raw / task

    def lost_files(
        self, scope: Scope[ClipSettings], source: Input, gone: Sequence[str], *, changed: bool
    ) -> Sequence[str]:
        """A picture without a number is no frame."""
        return [] if changed else [path for path in gone if re.search(r"\d", Path(path).stem)]

    def plan(self, request: Request[ClipSettings]) -> Plan:
        from robo_assets.labs.clips.planning import plan_task

        return plan_task(request, self.version)

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        from robo_assets.labs.clips.episode import read_episode

        inputs = [raw for raw in manifest.inputs if raw.id == row.episode_id] if manifest else []
        names = [Path(path).name for raw in inputs for path, _, _ in raw.files]
        return identified(read_episode(home.absolute(row.path), names), row)

    def pictures(
        self, scope: Scope[ClipSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.formats.pt.tensors import read_pt

        spread = manifest.files[:: max(1, len(manifest.files) // _PICTURES)][:_PICTURES]
        firsts = [read_pt(scope.home.absolute(clip.file.path))[0, :, 0] for clip in spread]
        return [((f.transpose(1, 2, 0) + 1) * 127.5).round().astype("uint8", "C") for f in firsts]
