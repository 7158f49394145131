import os
from functools import cached_property

import pytest

from robo_assets.build.planning.inventory import PIPELINE_OF
from robo_assets.catalog.assets import RECIPES, SOURCES
from robo_assets.pipelines import PIPELINES, SETS
from robo_assets.table.source import EpisodeSource
from robo_assets_tests.contracts.toy_export import NpzExport
from robo_assets_tests.contracts.toy_source import TOY


@pytest.fixture(scope="module")
def with_toys():
    """Registers the toy source and the toy export in this process, for one module of tests.

    A real one is registered before anything is derived from `PIPELINES`. These come late, so what
    was derived is derived again.
    """
    PIPELINES.insert(0, TOY)
    SETS.recipes.append(NpzExport())
    _derive_again()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)  # for the homes of module fixtures
        yield
    SETS.recipes.pop()
    PIPELINES.remove(TOY)
    _derive_again()


def _derive_again():
    RECIPES.clear()
    SOURCES.clear()
    PIPELINE_OF.clear()
    for pipeline in PIPELINES:
        for recipe in pipeline.recipes:
            RECIPES[recipe.asset], PIPELINE_OF[recipe.asset] = recipe, pipeline
            if isinstance(recipe, EpisodeSource):
                SOURCES[recipe.asset] = recipe
            for name in list(vars(recipe)):
                if isinstance(getattr(type(recipe), name, None), cached_property):
                    delattr(recipe, name)
