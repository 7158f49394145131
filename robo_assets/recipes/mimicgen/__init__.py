"""MimicGen campaigns: the first N successes of many workers, laid out for the simulator."""

from robo_assets.core.recipe import Pipeline
from robo_assets.recipes.mimicgen.episode_times import EpisodeTimes
from robo_assets.recipes.mimicgen.gen_shards import GenShards
from robo_assets.recipes.mimicgen.selection import RenderPlan, Selection
from robo_assets.recipes.mimicgen.settings import MimicGenSettings

PIPELINE = Pipeline(
    "mimicgen",
    "mimicgen",
    "A MimicGen campaign: `source.hdf5`, `episode_times.tsv` and `<worker>/<worker>/demo.hdf5`.",
    MimicGenSettings,
    (EpisodeTimes(), Selection(), RenderPlan(), GenShards()),
)
