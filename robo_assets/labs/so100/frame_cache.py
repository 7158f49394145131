"""The asset `so100_frame_cache`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Recipe, Request, Scope, Upstream
from robo_assets.exports.frame_cache.index import FOLDER
from robo_assets.exports.frame_cache.recipe import CacheRecipe
from robo_assets.labs.so100.settings import So100Settings


class So100FrameCache(CacheRecipe[So100Settings]):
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
        from robo_assets.exports.frame_cache.planning import plan_cache
        from robo_assets.labs.so100.whole_cameras import read_for_cache

        return plan_cache(self, request, read_for_cache)
