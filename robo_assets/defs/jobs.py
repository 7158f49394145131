"""The job that sensors launch when many partitions of an asset are due at once."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import dagster as dg

from robo_assets.building.builder import Quiet
from robo_assets.building.bulk import BulkBuild
from robo_assets.building.policy import Policy
from robo_assets.building.survey import Survey
from robo_assets.building.wanted import Wanted
from robo_assets.catalog.refresh import refresh_or_warn
from robo_assets.defs.bulk_run import bulk_events
from robo_assets.defs.resources import HomeResource
from robo_assets.engine import open_engine


class CatchUp(dg.Config):
    asset: str


@dg.op(out=dg.Out(dg.Nothing))
def due_partitions(
    context: dg.OpExecutionContext, config: CatchUp, robo_home: HomeResource
) -> Iterator[Any]:
    survey = Survey.of(robo_home.find())
    general = survey.config.general
    wanted = Wanted([config.asset], with_upstream=False)
    try:
        with closing(open_engine(general.workers, general.scheduler, context.log.info)) as engine:
            build = BulkBuild(survey, wanted, Policy(automatic=True), engine, Quiet())
            with build.running():
                yield from bulk_events(context, build)
    finally:
        refresh_or_warn(survey.home, context.log.warning)


@dg.job(description="Builds every partition of one asset that a sensor would build.")
def catch_up() -> None:
    due_partitions()
