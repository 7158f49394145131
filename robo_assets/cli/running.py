"""What `build`, `convert` and `demo` share: the options, the run and the exit status."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import click

from robo_assets.build.planning.policy import Policy

if TYPE_CHECKING:
    from robo_assets.build.planning.selection import PartitionSelection
    from robo_assets.build.planning.status import PartitionStatus
    from robo_assets.config.loading import Config
    from robo_assets.workspace.command_runs import CommandRuns
    from robo_assets.workspace.user_assets import UserAssets

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--partition", multiple=True, metavar="KEY", help="Only this one. Repeatable."),
    click.option("--force", is_flag=True, help="Build again what is fresh, reusing nothing."),
    click.option("--dry-run", is_flag=True, help="Say what would be built, why, and its size."),
    click.option("--strict", is_flag=True, help="Publish nothing that has a warning."),
    click.option("--replace", is_flag=True, help="Overwrite files that robo-assets did not write."),
    click.option(
        "--prune", is_flag=True, help="Remove outputs and exported episodes whose inputs are gone."
    ),
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes.  [default: one for each usable core]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run the units on this Dask scheduler."),
    click.option("--progress-lines", is_flag=True, hidden=True),  # for the review page
)


def build_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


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


def run_build(
    config: "Config",
    selection: "PartitionSelection",
    options: BuildOptions,
    command: str,
    user_assets: "UserAssets | None" = None,
) -> int:
    """Builds, prints what happened, and gives the exit status."""
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.cli import summary
    from robo_assets.cli.unasked import CommandSelection

    selection = CommandSelection.of(selection, config)
    if options.dry_run:
        selection = selection.resolved(config)
        summary.print_dry_run(Inventory(config), selection, options.policy, user_assets)
        return 0
    statuses, seconds = build_statuses(config, selection, options, command, user_assets)
    return summary.print_summary(config, statuses, options.policy, seconds, selection.is_unasked)


def build_statuses(
    config: "Config",
    selection: "PartitionSelection",
    options: BuildOptions,
    command: str,
    user_assets: "UserAssets | None" = None,
) -> "tuple[list[PartitionStatus], float]":
    """Builds, and also gives the seconds that it took."""
    from robo_assets.build.execution.scheduler import running_build
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.cli import summary
    from robo_assets.cli.progress import progress_bars
    from robo_assets.defs.reported import is_behind
    from robo_assets.records.liveness import present

    started, policy = time.monotonic(), options.policy
    selection, inventory = selection.resolved(config), Inventory(config)
    with ExitStack() as stack:
        stack.enter_context(_stoppable())
        if options.prune:
            stack.enter_context(summary.telling_freed_space(config.home))
        token = stack.enter_context(present(config.home, selection.needed()))
        progress = stack.enter_context(progress_bars(as_lines=options.progress_lines))
        build = stack.enter_context(
            running_build(
                inventory, selection, policy, progress, options.workers, options.scheduler
            )
        )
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
    gc.disable()
    try:
        with _handling((signal.SIGINT, signal.SIGTERM), lambda number, _: stops.append(number)):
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
def _handling(signals: Sequence[int], handler: Callable[[int, Any], object]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if in_main_thread}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def _stoppable() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does: workers end, and a commit that has begun is finished."""
    try:
        with _handling([signal.SIGTERM], signal.default_int_handler):
            yield
    except KeyboardInterrupt:
        click.echo("Stopped. The next build resumes from the finished units.", err=True)
        sys.exit(130)
