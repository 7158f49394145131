"""The built-in assets, by name."""

from robo_assets.pipelines import PIPELINES
from robo_assets.table.source import EpisodeSource

RECIPES = {recipe.asset: recipe for pipeline in PIPELINES for recipe in pipeline.recipes}
# Those that read raw files.
SOURCES = {asset: recipe for asset, recipe in RECIPES.items() if isinstance(recipe, EpisodeSource)}
