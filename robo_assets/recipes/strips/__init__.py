"""Wide PNG strips of square frames, cut into shards of equal length."""

from robo_assets.core.recipe import Pipeline
from robo_assets.recipes.strips.recipe import FrameShards
from robo_assets.recipes.strips.settings import StripSettings

PIPELINE = Pipeline(
    "strips",
    "strips",
    "`[<split>/]<task>-<i>.png`, 224 pixels high, frames side by side; labels in `<task>.pt`.",
    StripSettings,
    (FrameShards(),),
)
