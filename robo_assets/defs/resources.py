"""The home, as a Dagster resource."""

from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg

from robo_assets.build.execution.scheduler import Build
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.config.loading import Config
from robo_assets.core.home import Home


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    path: str | None = None  # else $ROBO_ASSETS_HOME, else ./data

    def find(self) -> Home:
        return Home.find(self.path)


@dataclass(frozen=True)
class CommandBuild:
    """Stands in for the home in a command's runs, whose build began while Dagster was loading."""

    build: Build


@dataclass(frozen=True)
class CommandStatuses:
    """Stands in for the home in a command's run of the checks, with what it has already found."""

    config: Config
    assets: Sequence[str]
    statuses: Sequence[PartitionStatus]
