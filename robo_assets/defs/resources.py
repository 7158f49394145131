"""The home, as a Dagster resource."""

from dataclasses import dataclass

import dagster as dg

from robo_assets.core.home import Home
from robo_assets.execution.scheduler import Build


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    path: str | None = None  # else $ROBO_ASSETS_HOME, else ./data

    def find(self) -> Home:
        return Home.find(self.path)


@dataclass(frozen=True)
class CommandBuild:
    """Stands in for the home in a command's runs, whose build began while Dagster was loading."""

    build: Build
