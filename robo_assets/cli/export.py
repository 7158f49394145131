"""`robo-assets export`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robo_assets.cli.advice import advise_for
from robo_assets.cli.options import LocalPath, recordings_argument
from robo_assets.cli.running import BuildOptions, build_options, build_statuses, run_build
from robo_assets.core.errors import RoboAssetsError

if TYPE_CHECKING:
    from robo_assets.build.planning.status import PartitionStatus

# After these faults, which are not the data's, the same command may succeed.
_WORTH_RESUMING = {"disk_full", "io_error", "out_of_memory", "worker_died"}
_WORTH_RESUMING |= {"input_changed", "changed_since_check"}


def _is_worth_keeping(status: "PartitionStatus", to: str) -> bool:
    """Whether the way on needs the records of a first export that has failed.

    A second try resumes from them, and `exclude` finds in them an episode that cannot be written.
    """
    if any(finding.rule in _WORTH_RESUMING for finding in status.findings):
        return True
    faults = [finding for finding in status.findings if finding.severity == "error"]
    return status.partition.asset == to and any(fault.episode_id for fault in faults)


class _FormatOption(click.Option):
    """It looks the formats up only when its own help is shown, as they load every recipe."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from robo_assets.pipelines import registered_exports

        self.help = f"One of: {', '.join(registered_exports())}."
        return super().get_help_record(ctx)


def _cameras(
    _: click.Context, __: click.Parameter, typed: Sequence[str]
) -> dict[str, list[str]] | None:
    pairs = [text.partition("=") for text in typed]
    cameras = {
        name.strip(): [one.strip() for one in (its or name).split(",")] for name, _, its in pairs
    }
    if len(cameras) < len(pairs):
        raise click.BadParameter("Give each camera once, with its names between commas: NAME=A,B.")
    return cameras or None


def _size(_: click.Context, __: click.Parameter, typed: str | None) -> list[int] | None:
    if typed is None:
        return None
    if not (sides := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX]\s*([0-9]{1,9})\s*", typed)):
        raise click.BadParameter(f"{typed!r} is not a height and a width, such as 240x320.")
    return [int(sides[1]), int(sides[2])]


@click.command()
@recordings_argument("DIR...")
@click.option("--to", cls=_FormatOption, required=True, metavar="FORMAT")
@click.option(
    "--out-dir",
    required=True,
    type=LocalPath(file_okay=False, path_type=Path),
    help="The dataset's root. A held-out share goes beside it, into <OUT>_validation.",
)
@click.option("--where", metavar="SQL", help="Only the episodes for which this is true.")
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    callback=_cameras,
    metavar="NAME=A,B",
    help="The camera NAME is the first of A and B that an episode has. Repeatable.  "
    "[default: those that all share]",
)
@click.option("--size", callback=_size, metavar="HxW", help="Fit the pictures to this size.")
@click.option("--fps", type=float, metavar="N", help="A lower rate takes the nearest steps.")
@click.option(
    "--recorded-fps", type=float, metavar="N", help="The rate of recordings that state none."
)
@click.option(
    "--pairing",
    type=click.Choice(["before", "after"]),
    help="Whether a row is seen before its action, or after it as in LIBERO.",
)
@click.option(
    "--ignore",
    multiple=True,
    callback=lambda _, __, names: list(names) or None,
    metavar="NAME",
    help="Leave out a column, a camera or a field, or a glob of them. Repeatable.",
)
@click.option("--task", metavar="TEXT", help="For recordings that name none.")
@click.option("--trim-idle", is_flag=True, default=None, help="Cut each still start and end.")
@click.option("--validation-share", type=float, metavar="X", help="Of episodes, to hold out.")
@click.option(
    "--without-weights", is_flag=True, default=None, help="Export a set that has weights."
)
@click.option(
    "--config",
    type=LocalPath(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Further settings: one [sets.<name>] table, and those of the sources.",
)
@build_options
def export(
    paths: Sequence[Path], to: str, out_dir: Path, config: Path | None, **flags: Any
) -> None:
    """Turn any recordings into one dataset.

    Each DIR holds LeRobot datasets, HDF5 files, bags, RLDS, Zarr or YOR recordings, at any depth.
    Run it again, and only what changed is written. The records are kept in OUT/.robo-assets, so
    `why`, `sql` and `exclude` work with --home OUT.
    """
    from robo_assets.build.planning.selection import PartitionSelection
    from robo_assets.cli.summary import print_refusal, print_summary
    from robo_assets.config.export_attempt import ExportAttempt
    from robo_assets.config.exporting import export_config
    from robo_assets.config.loading import require_known_exports
    from robo_assets.core.home import Home

    require_known_exports([to], "--to")
    advise_for(out_dir)
    options, home = BuildOptions.pop_from(flags), Home.at(out_dir)
    settings = {name: value for name, value in flags.items() if value is not None}
    real = list(dict.fromkeys(path.resolve() for path in paths))
    selection, attempt = PartitionSelection([to], options.partition, ""), ExportAttempt(home, to)
    try:
        made = export_config(
            home, real, settings | {"export": [to]}, config, record=not options.dry_run
        )
        if options.dry_run:
            sys.exit(run_build(made, selection, options, "export"))
        statuses, seconds = build_statuses(made, selection, options, "export")
    except RoboAssetsError:
        attempt.restore_settings()
        attempt.remove_records()
        raise
    outcomes = [status.outcome for status in statuses if status.partition.asset == to]
    if outcomes in (["built"], ["fresh"]):
        if outcomes == ["fresh"]:
            click.echo("No episode came or went.", err=True)
        sys.exit(print_summary(made, statuses, options.policy, seconds))
    is_worth_keeping = any(_is_worth_keeping(status, to) for status in statuses)
    if attempt.is_first and not (attempt.has_committed or is_worth_keeping):
        print_refusal(made, statuses)
        attempt.remove_records()
    else:
        print_summary(made, statuses, options.policy, seconds)
        attempt.restore_settings()
    sys.exit(1)
