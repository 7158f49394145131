"""YOR recordings to patch-policy datasets."""

from robo_assets.core.recipe import Pipeline
from robo_assets.recipes.yor.recipe import YorPatchDataset
from robo_assets.recipes.yor.settings import YorSettings

PIPELINE = Pipeline(
    name="yor",
    source="yor",
    description="YOR recordings: `<task>/ep_*/` with robot_data.csv, three videos, two indexes.",
    settings=YorSettings,
    recipes=(YorPatchDataset(),),
)
