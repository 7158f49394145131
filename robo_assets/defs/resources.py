"""The home, as a Dagster resource."""

import dagster as dg

from robo_assets.core.home import Home


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    path: str | None = None  # else $ROBO_ASSETS_HOME, else ./data

    def find(self) -> Home:
        return Home.find(self.path)
