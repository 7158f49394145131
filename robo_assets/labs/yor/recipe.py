"""The asset `yor_episodes`, from which sets take YOR recordings."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import TRAJECTORY_HASH, EpisodeRow, Manifest
from robo_assets.core.recipe import Request, Upstream
from robo_assets.episode.record import Episode
from robo_assets.labs.yor import tasks
from robo_assets.labs.yor.layout import ROBOT_LOG
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.labs.yor.tasks import YorScope
from robo_assets.table.file_table import Checked, FileTable
from robo_assets.table.source import identified


class YorEpisodes(FileTable[YorSettings]):
    asset = "yor_episodes"
    description = "Each YOR episode of a task with every tick, checked. Only for sets and search."
    version = 6
    partitioned_by = "task"
    uses = ("frame_tolerance", "max_sync_gap_ms", "zero_columns", "fill_blanks")

    def partitions(self, scope: YorScope, upstream: Upstream) -> Sequence[str]:
        return tasks.task_names(scope) if scope.feeds_sets else []

    def is_superseded(self, scope: YorScope, name: str) -> bool:
        is_aside = scope.settings.task not in (None, name) and not scope.settings.only
        return not scope.feeds_sets or is_aside or tasks.is_narrowed_away(scope, name)

    def folder(self, scope: YorScope, name: str) -> Path:
        """`out` is the patch dataset's."""
        return scope.out(None, self.asset) / name

    def inputs(self, scope: YorScope, name: str, previous: Manifest | None) -> Sequence[InputFiles]:
        """With its log, an episode is worth checking: a file that it lacks costs one camera."""
        return [
            dataclasses.replace(source, problem=None)
            if f"{source.path}/{ROBOT_LOG}" in source.files
            else source
            for source in tasks.task_sources(scope, name, previous)
        ]

    def recognised(self, scope: YorScope) -> Iterator[Path]:
        return tasks.recognised_paths(scope)

    def context(self, scope: YorScope, name: str) -> Mapping[str, Any]:
        return tasks.misplaced_context(scope, name)

    def remarks(self, request: Request[YorSettings]) -> Sequence[Finding]:
        return tasks.task_folder(request.scope, request.name).misplaced

    def options(self, scope: YorScope, raw: Input) -> YorSettings:
        return YorSettings(**{name: getattr(scope.settings, name) for name in self.uses})

    def check(self, path: Path, options: YorSettings) -> Iterator[Checked]:
        from robo_assets.labs.yor.checking import check_recording

        yield check_recording(path, options)

    def task_name(self, request: Request[YorSettings], raw: Input) -> str:
        return tasks.task_text(request.scope, request.name)

    def placed(self, request: Request[YorSettings], raw: Input, checked: Checked) -> Checked:
        episode = checked.episode and replace(checked.episode, task=self.task_name(request, raw))
        facts = checked.facts | {TRAJECTORY_HASH: tasks.log_hash(raw)}
        return replace(checked, episode=episode, facts=facts)

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        if manifest and row.status == "ok":
            return super().episode(home, row, manifest)
        from robo_assets.labs.yor.episode import read_episode  # it shows broken cameras too

        return identified(read_episode(home.absolute(row.path), YorSettings()), row)
