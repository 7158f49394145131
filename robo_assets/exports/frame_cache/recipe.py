"""The asset `frame_cache`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Recipe, Request, S, Scope, Upstream
from robo_assets.exports.frame_cache.index import FOLDER
from robo_assets.sets.recipe import TrainingSet
from robo_assets.sets.settings import SetsSettings


class CacheRecipe(Recipe[S]):
    version = 1
    format = "json"
    honours_edits = TrainingSet.honours_edits


class FrameCache(CacheRecipe[SetsSettings]):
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
        from robo_assets.exports.frame_cache.planning import plan_cache

        return plan_cache(self, request)
