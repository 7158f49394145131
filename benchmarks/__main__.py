"""Runs the benchmarks and prints their tables as Markdown."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import click
import psutil

from benchmarks.measure import REPOSITORY, BenchmarkError
from benchmarks.workspace import apart, run_named
from robo_assets.core.home import HOME_VARIABLE

_FUNCTIONS = {
    **{name: ("converters", name) for name in ("yor", "strips", "clips", "select", "incremental")},
    **{name: ("exports", name) for name in ("hdf5", "bags", "rlds", "leave_out", "merge", "real")},
    "bucket": ("bucket", "export"),
    "dask": ("bucket", "dask"),
    **{name: (name, "run") for name in ("loader", "catalog", "sensor", "backfill")},
    **{name: (name, "run") for name in ("growth", "review", "million", "scores")},
    "collection": ("growth", "collection"),
}
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_MARKER = ".robo-assets-benchmarks"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_FUNCTIONS)))
@click.option("--quick", is_flag=True, help="Tiny inputs and one round: it tests, not measures.")
@click.option(
    "--work",
    type=_FOLDER,
    default=Path(tempfile.gettempdir()) / f"robo-assets-benchmarks-{os.getuid()}",
    show_default=True,
    help="Keeps the generated inputs. It should be on a disk, not in memory.",
)
@click.option(
    "--shared",
    type=_FOLDER,
    default=REPOSITORY.parent / "shared",
    help="Holds the original scripts in baselines/, and real/.  [default: ../shared]",
)
def main(names: tuple[str, ...], quick: bool, work: Path, shared: Path) -> None:
    """Run the named benchmarks, or all. Progress goes to standard error."""
    _claim_work_folder(work)
    os.environ.pop(HOME_VARIABLE, None)  # or `convert` would keep its records in the user's home
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    click.echo(
        f"{cores} cores ({_processor()}), {memory:.0f} GiB, Python {platform.python_version()}."
    )
    failed = False
    for name in names or _FUNCTIONS:
        click.echo(name, err=True)
        (work / name).mkdir(exist_ok=True)
        try:
            click.echo(f"\n{apart(run_named, *_FUNCTIONS[name], work / name, shared, quick)}")
        except BenchmarkError as failure:
            click.echo(f"error: {name}: {failure}", err=True)
            failed = True
    sys.exit(failed)


def _claim_work_folder(work: Path) -> None:
    """Benchmarks delete what they find in their folders."""
    work.mkdir(parents=True, exist_ok=True)
    if any(work.iterdir()) and not (work / _MARKER).exists():
        raise click.UsageError(f"{work} holds other files. Name an empty folder with --work.")
    (work / _MARKER).touch()


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


if __name__ == "__main__":
    main()
