"""One package for each kind of recording. A new kind is added to `PIPELINES`."""

from robo_assets.core.recipe import Pipeline
from robo_assets.recipes import clips, lerobot, mimicgen, strips, yor

PIPELINES: tuple[Pipeline, ...] = (
    mimicgen.PIPELINE,
    clips.PIPELINE,
    yor.PIPELINE,
    strips.PIPELINE,
    lerobot.PIPELINE,
)
