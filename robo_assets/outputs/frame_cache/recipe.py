"""The assets `frame_cache` and `so100_frame_cache`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Recipe, Request, S, Scope, Upstream
from robo_assets.episodes.cache_index import FOLDER
from robo_assets.sets.recipe import TrainingSet
from robo_assets.settings.sets import SetsSettings
from robo_assets.settings.so100 import So100Settings


class _Cache(Recipe[S]):
    version = 1
    format = "json"
    honours_edits = TrainingSet.honours_edits


class FrameCache(_Cache[SetsSettings]):
    asset = "frame_cache"
    description = "A set's frames at its size, each readable by itself, for fast shuffled training."
    partitioned_by = TrainingSet.partitioned_by
    upstream = (TrainingSet.asset,)

    def partitions(self, scope: Scope[SetsSettings], upstream: Upstream) -> Sequence[str]:
        return [name for name, table in scope.settings.sets.items() if table.cache]

    def folder(self, scope: Scope[SetsSettings], name: str) -> Path:
        return scope.out(None, FOLDER) / name

    def settings(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        return {"cache": scope.settings.sets[name].cache}

    def plan(self, request: Request[SetsSettings]) -> Plan:
        from robo_assets.outputs.frame_cache.contents import of_general_set
        from robo_assets.outputs.frame_cache.planning import plan_cache

        return plan_cache(self, request, of_general_set)


class So100FrameCache(_Cache[So100Settings]):
    asset = "so100_frame_cache"
    description = "The frame cache of an SO-100 training set."
    partitioned_by = "training set"

    def __init__(self, index: Recipe[So100Settings]) -> None:
        self._index, self.upstream = index, (index.asset,)

    def partitions(self, scope: Scope[So100Settings], upstream: Upstream) -> Sequence[str]:
        sets = (parent for parent in upstream[self._index.asset] if parent.condition != "orphaned")
        return [parent.name for parent in sets if scope.settings.cache_of(parent.name)]

    def folder(self, scope: Scope[So100Settings], name: str) -> Path:
        """Within the set's folder, which can be anywhere, so that the loader finds it."""
        return self._index.folder(scope, name) / FOLDER

    def settings(self, scope: Scope[So100Settings], name: str) -> Mapping[str, Any]:
        return {"cache": scope.settings.cache_of(name)}

    def plan(self, request: Request[So100Settings]) -> Plan:
        from robo_assets.outputs.frame_cache.contents import of_so100_set
        from robo_assets.outputs.frame_cache.planning import plan_cache

        return plan_cache(self, request, of_so100_set)
