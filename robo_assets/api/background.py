"""Runs a Python program's build in a thread of its own.

Dagster cannot close its event loop in a thread where another is running, as in a notebook. And
outside the main thread neither it nor we touch the program's signal handlers.
"""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

from robo_assets.api.building import BuildOptions, build_statuses
from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.execution.scheduler import Build
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.config.loading import Config
from robo_assets.core.errors import Cancelled

if TYPE_CHECKING:
    from robo_assets.workspace.user_assets import UserAssets

# Dagster's IO managers find the home in the environment, which all threads share.
_ONE_AT_A_TIME = threading.Lock()
_POLL_SECONDS = 0.1


class LoggedNotes(ProgressListener):
    def note(self, text: str) -> None:
        logging.getLogger("robo_assets").warning("%s", text)


def build_in_background(
    config: Config,
    selection: PartitionSelection,
    options: BuildOptions,
    command: str,
    user_assets: "UserAssets | None" = None,
) -> tuple[list[PartitionStatus], float]:
    """Waits for it. An interrupt ends the workers, and a commit that has begun is finished."""
    started: list[Build] = []
    is_stopped = threading.Event()

    def on_start(build: Build) -> None:
        started.append(build)
        if is_stopped.is_set():
            raise Cancelled

    with _ONE_AT_A_TIME, ThreadPoolExecutor(1, "robo-assets") as thread:
        try:
            result = thread.submit(
                build_statuses,
                config,
                selection,
                options,
                command,
                LoggedNotes(),
                user_assets,
                on_start,
            )
            while not result.done():  # one long wait could miss a signal
                wait([result], _POLL_SECONDS)
        except BaseException:
            is_stopped.set()
            for build in started:
                build.stop()
            raise
    return result.result()
