"""The asset `so100_episodes`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robo_assets.core.home import Home
from robo_assets.core.inputs import InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.episodes.record import Episode
from robo_assets.episodes.source import EpisodeSource, identified
from robo_assets.settings.so100 import So100Settings
from robo_assets.sources.lerobot.discovery import dataset_source, find_datasets

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class So100Episodes(EpisodeSource[So100Settings]):
    asset = "so100_episodes"
    description = "One row for each episode of a LeRobot dataset, checked against its files."
    version = 1
    format = "parquet"
    partitioned_by = "dataset"
    uses = ("frame_tolerance",)
    settles_whole = True
    is_episode_table = True

    def partitions(self, scope: Scope[So100Settings], upstream: Upstream) -> Sequence[str]:
        return scope.once("datasets", lambda: find_datasets(scope.raw))

    def folder(self, scope: Scope[So100Settings], name: str) -> Path:
        return scope.out(scope.settings.episodes_out, self.asset) / name

    def sources(
        self, scope: Scope[So100Settings], name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        return [dataset_source(scope.episode_id(name), scope.raw / name)]

    def plan(self, request: Request[So100Settings]) -> Plan:
        from robo_assets.sources.lerobot.planning import plan_episodes

        return plan_episodes(request, self.version)

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        from robo_assets.sources.lerobot.episode import read_episode

        return identified(read_episode(home, row, manifest), row)

    def pictures(
        self, scope: Scope[So100Settings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.sources.lerobot.episode import dataset_pictures

        return dataset_pictures(scope.home, manifest)
