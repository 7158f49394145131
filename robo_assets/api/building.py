"""Runs a build, for a command or for a Python program."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from robo_assets.build.planning.policy import Policy

if TYPE_CHECKING:
    from robo_assets.build.execution.progress import ProgressListener
    from robo_assets.build.execution.scheduler import Build
    from robo_assets.build.planning.selection import PartitionSelection
    from robo_assets.build.planning.status import PartitionStatus
    from robo_assets.config.loading import Config
    from robo_assets.workspace.command_runs import CommandRuns
    from robo_assets.workspace.user_assets import UserAssets


@dataclass(frozen=True)
class BuildOptions:
    partition: tuple[str, ...] = ()
    force: bool = False
    dry_run: bool = False
    strict: bool = False
    replace: bool = False
    prune: bool = False
    workers: int | None = None
    scheduler: str | None = None
    progress_lines: bool = False

    @property
    def policy(self) -> Policy:
        return Policy(
            force=self.force,
            strict=self.strict,
            replace=self.replace,
            prune=self.prune,
            reset_overrides=True,
        )

    @classmethod
    def pop_from(cls, flags: dict[str, Any]) -> "BuildOptions":
        return cls(**{field.name: flags.pop(field.name) for field in fields(cls)})


def chosen_assets(
    config: "Config", assets: Sequence[str], partitions: Sequence[str]
) -> "tuple[PartitionSelection, UserAssets | None]":
    """The built-in assets that these names need, and the user's own if the config has any."""
    from robo_assets.build.planning.selection import PartitionSelection

    if config.general.definitions is None:
        return PartitionSelection(assets, partitions), None
    from robo_assets.workspace.user_assets import UserAssets

    user_assets = UserAssets(config, assets, partitions)
    return user_assets.built_in_selection(), user_assets


def build_statuses(
    config: "Config",
    selection: "PartitionSelection",
    options: BuildOptions,
    command: str,
    progress: "ProgressListener",
    user_assets: "UserAssets | None" = None,
    on_start: "Callable[[Build], object]" = lambda build: None,
) -> "tuple[list[PartitionStatus], float]":
    """Builds, and also gives the seconds that it took."""
    from robo_assets.build.execution.scheduler import running_build
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.defs.reported import is_behind
    from robo_assets.records.liveness import present

    started, policy = time.monotonic(), options.policy
    selection, inventory = selection.resolved(config), Inventory(config)
    with ExitStack() as stack:
        token = stack.enter_context(present(config.home, selection.needed()))
        build = stack.enter_context(
            running_build(
                inventory, selection, policy, progress, options.workers, options.scheduler
            )
        )
        on_start(build)
        # Dagster loads only if it is needed, and while the workers are already busy.
        runs = cache(lambda: stack.enter_context(_dagster_runs(config, command, token)))
        for asset in build.assets:
            if partition := build.first_due(asset):
                with _keeping_stops():
                    runs().materialize(build, partition)
            else:
                list(build.results(asset, None))
        statuses = list(build.statuses)
        attempted = any(status.attempted for status in statuses)
        if attempted or user_assets or is_behind(inventory, build.assets, statuses):
            runs().check_after(build)
        selection.require_matched(build.partitions)
        if user_assets:
            statuses += user_assets.build(runs(), policy)
    return statuses, time.monotonic() - started


def _dagster_runs(
    config: "Config", command: str, token: str
) -> AbstractContextManager["CommandRuns"]:
    with _loading():
        import_module("alembic")  # Dagster's storage loads it later, with most of SQLAlchemy
        from robo_assets.workspace.command_runs import command_runs
    return command_runs(config, command, token)


@contextmanager
def _loading() -> Iterator[None]:
    """A long import: its objects all stay, and Python may swallow a Ctrl-C that falls inside it."""
    stops: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # the process is the user's
        yield
        return
    gc.disable()
    try:
        with handling((signal.SIGINT, signal.SIGTERM), lambda number, _: stops.append(number)):
            yield
    finally:
        gc.freeze()
        gc.enable()
    if stops:
        raise KeyboardInterrupt


@contextmanager
def _keeping_stops() -> Iterator[None]:
    """Dagster drops a Ctrl-C that comes while a run ends. Python notes it whatever the handler."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = os.pipe()
    for end in (reader, writer):
        os.set_blocking(end, False)
    with open(reader, "rb") as received:
        before = signal.set_wakeup_fd(writer)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            os.close(writer)
        if {signal.SIGINT, signal.SIGTERM}.intersection(received.read() or b""):
            raise KeyboardInterrupt


@contextmanager
def handling(signals: Sequence[int], handler: Callable[[int, Any], object]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if in_main_thread}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
