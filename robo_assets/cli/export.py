"""`robo-assets export`."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from robo_assets.api.building import BuildOptions
from robo_assets.cli.advice import advise_for
from robo_assets.cli.options import LocalPath, recordings_argument
from robo_assets.cli.running import build_in_terminal, build_options, run_build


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
    from robo_assets.api.export_job import ExportJob
    from robo_assets.cli.summary import print_refusal, print_summary

    advise_for(out_dir)
    options = BuildOptions.pop_from(flags)
    job = ExportJob(paths, out_dir, to, flags, config, options)
    if options.dry_run:
        sys.exit(run_build(job.config(), job.selection, options, "export"))
    outcome, report = job.run(partial(build_in_terminal, options=options, command="export"))
    if outcome == "refused":
        print_refusal(report)
        sys.exit(1)
    if outcome == "fresh":
        click.echo("No episode came or went.", err=True)
    sys.exit(print_summary(report))
