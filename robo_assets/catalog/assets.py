"""The built-in assets, by name."""

from robo_assets.pipelines import PIPELINES

RECIPES = {recipe.asset: recipe for pipeline in PIPELINES for recipe in pipeline.recipes}
