"""The asset `embeddings`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Pipeline, Recipe, Request, Scope, Upstream
from robo_assets.search.model import Model, find_model
from robo_assets.search.settings import ASSET, PARTITION, SearchSettings
from robo_assets.table.source import EpisodeTable


class Embeddings(Recipe[SearchSettings]):
    asset = ASSET
    description = "A few frames of each episode as vectors, for search. Built only with [search]."
    version = 1
    format = "parquet"
    partitioned_by = "home"
    uses = ("frames",)

    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._pipelines = pipelines

    @cached_property
    def _sources(self) -> list[EpisodeTable[Any]]:
        recipes = (recipe for pipeline in self._pipelines for recipe in pipeline.recipes)
        return [recipe for recipe in recipes if isinstance(recipe, EpisodeTable)]

    @cached_property
    def upstream(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(source.asset for source in self._sources)

    def partitions(self, scope: Scope[SearchSettings], upstream: Upstream) -> Sequence[str]:
        return [PARTITION] if scope.settings.model else []

    def folder(self, scope: Scope[SearchSettings], name: str) -> Path:
        return scope.out(scope.settings.out, self.asset)

    def context(self, scope: Scope[SearchSettings], name: str) -> Mapping[str, Any]:
        return {"the model": _model(scope).version}

    def plan(self, request: Request[SearchSettings]) -> Plan:
        from robo_assets.search.planning import plan_embeddings

        return plan_embeddings(request, self._sources, _model(request.scope), self.version)


def _model(scope: Scope[SearchSettings]) -> Model:
    """It is found once for each look, so that the fingerprint and the units agree on it."""
    name = scope.settings.model
    assert name
    return scope.once("model", lambda: find_model(scope.home, name))
