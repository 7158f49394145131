from robo_assets.core.recipe import Pipeline
from robo_assets.core.settings import Settings

PIPELINE = Pipeline("clips", "keygrip", "", Settings, ())
