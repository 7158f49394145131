"""Every built-in asset, check, job and sensor, on $ROBO_ASSETS_HOME or ./data."""

import dagster as dg

from robo_assets.defs.assets import ASSETS, JOBS, RAW_ASSETS
from robo_assets.defs.handles import Hdf5Files, JsonFiles, ParquetFiles, PtFiles
from robo_assets.defs.io_managers import io_managers
from robo_assets.defs.resources import HomeResource
from robo_assets.defs.sensors import sensors
from robo_assets.defs.status_check import check_status

__all__ = ["Hdf5Files", "JsonFiles", "ParquetFiles", "PtFiles", "defs"]

_home = HomeResource()

defs = dg.Definitions(
    assets=[*RAW_ASSETS, *ASSETS.values()],
    jobs=[*JOBS.values(), check_status],
    sensors=sensors(_home),
    resources={"robo_home": _home, **io_managers(_home)},
    # A process for each step costs seconds; the units have workers of their own.
    executor=dg.in_process_executor,
)
