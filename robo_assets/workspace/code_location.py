"""What workspace.yaml loads: the built-in definitions, with those that the config names."""

from contextlib import suppress

from robo_assets import definitions
from robo_assets.config.loading import load_config
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.workspace.user_definitions import load_definitions

_config = None
with suppress(RoboAssetsError):  # runs and sensors report it, until it is mended
    _config = load_config(Home.find())

defs = load_definitions(_config) if _config else definitions.defs
