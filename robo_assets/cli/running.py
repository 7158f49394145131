"""What `build`, `convert` and `demo` share: the options, the run and the exit status."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from robo_assets.api.building import BuildOptions, build_statuses, handling

if TYPE_CHECKING:
    from robo_assets.build.planning.selection import PartitionSelection
    from robo_assets.build.planning.status import PartitionStatus
    from robo_assets.config.loading import Config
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


def run_build(
    config: "Config",
    selection: "PartitionSelection",
    options: BuildOptions,
    command: str,
    user_assets: "UserAssets | None" = None,
) -> int:
    """Builds, prints what happened, and gives the exit status."""
    from robo_assets.api.report import report_of
    from robo_assets.api.unasked import CommandSelection
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.cli import summary

    selection = CommandSelection.of(selection, config)
    if options.dry_run:
        selection = selection.resolved(config)
        summary.print_dry_run(Inventory(config), selection, options.policy, user_assets)
        return 0
    statuses, seconds = build_in_terminal(config, selection, options, command, user_assets)
    report = report_of(config, statuses, options.policy, seconds, selection.is_unasked)
    return summary.print_summary(report)


def build_in_terminal(
    config: "Config",
    selection: "PartitionSelection",
    options: BuildOptions,
    command: str,
    user_assets: "UserAssets | None" = None,
) -> "tuple[list[PartitionStatus], float]":
    """Builds under progress bars, and also gives the seconds that it took."""
    from robo_assets.cli import summary
    from robo_assets.cli.progress import progress_bars

    with ExitStack() as stack:
        stack.enter_context(stoppable("The next build resumes from the finished units."))
        if options.prune:
            stack.enter_context(summary.telling_freed_space(config.home))
        progress = stack.enter_context(progress_bars(as_lines=options.progress_lines))
        return build_statuses(config, selection, options, command, progress, user_assets)


@contextmanager
def stoppable(way_on: str) -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does: workers end, and a commit that has begun is finished."""
    try:
        with handling([signal.SIGTERM], signal.default_int_handler):
            yield
    except KeyboardInterrupt:
        click.echo(f"Stopped. {way_on}", err=True)
        sys.exit(130)
