"""What `build`, `convert` and `demo` share: the options, the run and the exit status."""

import gc
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from robo_assets.building.bulk import BulkBuild
    from robo_assets.building.config import Config
    from robo_assets.building.wanted import Wanted

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--partition", multiple=True, metavar="KEY", help="Only this one. Repeatable."),
    click.option("--force", is_flag=True, help="Build again what is fresh, reusing nothing."),
    click.option("--dry-run", is_flag=True, help="Say what would be built, why, and its size."),
    click.option("--strict", is_flag=True, help="Publish nothing that has a warning."),
    click.option("--replace", is_flag=True, help="Overwrite files that robo-assets did not write."),
    click.option("--prune", is_flag=True, help="Remove outputs whose inputs are gone."),
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes.  [default: one for each usable core]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run the units on this Dask scheduler."),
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


def run_build(config: "Config", wanted: "Wanted", options: BuildOptions, command: str) -> int:
    """Builds, prints what happened, and gives the exit status."""
    from robo_assets.building.bulk import BulkBuild
    from robo_assets.building.policy import Policy
    from robo_assets.building.presence import present
    from robo_assets.building.survey import Survey
    from robo_assets.catalog.refresh import refresh_or_warn
    from robo_assets.cli import summary
    from robo_assets.cli.progress import progress_bars
    from robo_assets.engine import open_engine

    started = time.monotonic()
    policy = Policy(
        force=options.force,
        strict=options.strict,
        replace=options.replace,
        prune=options.prune,
        overrides={},
    )
    wanted, survey = wanted.resolved(config), Survey(config)
    if options.dry_run:
        summary.print_dry_run(survey, wanted, policy)
        return 0
    workers = options.workers or config.general.workers
    scheduler = options.scheduler or (None if options.workers else config.general.scheduler)
    with ExitStack() as stack:
        stack.enter_context(_stoppable())
        stack.callback(refresh_or_warn, config.home, lambda text: click.echo(text, err=True))
        token = stack.enter_context(present(config.home, wanted.needed()))
        watcher = stack.enter_context(progress_bars())
        engine = stack.enter_context(closing(open_engine(workers, scheduler, watcher.note)))
        build = stack.enter_context(BulkBuild(survey, wanted, policy, engine, watcher).running())
        if build.has_work():
            _record_in_dagster(config, build, command, token)
        else:
            list(build.results())
    return summary.print_summary(config.home, build.reports, policy, time.monotonic() - started)


def _record_in_dagster(config: "Config", build: "BulkBuild", command: str, token: str) -> None:
    """Dagster loads while the workers are already busy."""
    with _loading():
        import_module("alembic")  # Dagster's storage loads it later, with most of SQLAlchemy
        from robo_assets.defs.bulk_run import run_command
        from robo_assets.defs.instance import fail_dead_runs, open_instance
    with open_instance(config) as instance:
        fail_dead_runs(instance, config)
        run_command(instance, build, command, token)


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
