"""Episodes stored as numbered PNG frames, sampled into short clips."""

from robo_assets.core.recipe import Pipeline
from robo_assets.recipes.clips.recipe import ClipCache
from robo_assets.recipes.clips.settings import ClipSettings

PIPELINE = Pipeline(
    "clips",
    "keygrip",
    "`<task>/<episode>/00000.png`, `00001.png`, …: one PNG file for each frame.",
    ClipSettings,
    (ClipCache(),),
)
