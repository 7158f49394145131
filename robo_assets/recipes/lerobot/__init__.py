"""LeRobot datasets, checked episode by episode and indexed into SO-100 training sets."""

from robo_assets.core.recipe import Pipeline
from robo_assets.recipes.lerobot.recipes import So100Episodes, So100Index
from robo_assets.recipes.lerobot.settings import So100Settings

PIPELINE = Pipeline(
    name="so100",
    source="lerobot",
    description="LeRobot datasets (v2.0, v2.1 or v3.0) at any depth: `**/meta/info.json`.",
    settings=So100Settings,
    recipes=(So100Episodes(), So100Index()),
)
