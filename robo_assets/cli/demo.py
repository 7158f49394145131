"""`robo-assets demo`."""

import io
import os
import shlex
import shutil
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from robo_assets.api.building import BuildOptions
from robo_assets.cli.options import LocalPath
from robo_assets.cli.running import run_build
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.home import HOME_VARIABLE, Home

_QUERY = "SELECT source, status, count(*) AS episodes FROM episodes GROUP BY ALL ORDER BY ALL"


@click.command()
@click.option(
    "--home",
    type=LocalPath(file_okay=False, path_type=Path),
    envvar=HOME_VARIABLE,
    default=Path("data/demo"),
    metavar="DIR",
    help="Where to make it.  [default: $ROBO_ASSETS_HOME, else ./data/demo]",
)
def demo(home: Path) -> None:
    """Make sample recordings of every kind, an edit and a set, and build everything."""
    from robo_assets.build.planning.selection import PartitionSelection
    from robo_assets.config.loading import load_config

    robo_home = Home.at(home)
    _make_samples(robo_home)
    status = run_build(load_config(robo_home), PartitionSelection(), BuildOptions(), "demo")
    if not status:
        _suggest(robo_home, home)
    sys.exit(status)


def _make_samples(home: Home) -> None:
    from robo_assets.records import atomic_io

    raw, mark = home.root / "raw", home.records / "demo"
    if not mark.exists() and _holds_recordings(home):
        raise UsageError(
            f"{home.root} holds recordings or settings of its own, and samples must not mix with "
            "them. Give the demo another folder with --home."
        )
    if mark.exists() and raw.exists() and not (mark / "raw").exists():
        return
    click.echo(f"Making sample recordings in {raw}", err=True)
    shutil.rmtree(mark / "raw", ignore_errors=True)
    _write_in_worker(mark / "raw")  # whole before they are in sight
    _write_config_and_edits(home)
    for sample in sorted((mark / "raw").rglob("*")):
        target = raw / sample.relative_to(mark / "raw")
        if sample.is_dir():
            atomic_io.make_folder(target)
        else:
            atomic_io.move(sample, target)
    shutil.rmtree(mark / "raw")


def _write_config_and_edits(home: Home) -> None:
    from robo_assets.catalog.edits import add_edits
    from robo_assets.records.atomic_io import write_atomically
    from robo_assets.samples.demo import CONFIG, edits

    if not os.path.lexists(home.config_file):
        write_atomically(home.config_file, CONFIG.encode())
    if not os.path.lexists(home.edits_file):
        add_edits(home, edits(), moved={})


def _write_in_worker(folder: Path) -> None:
    """After a failed write, HDF5 may crash its process."""
    from robo_assets.build.engine import WorkerDied
    from robo_assets.build.engine.local import LocalEngine

    try:
        with closing(LocalEngine(1)) as engine:
            engine.submit(partial(_write_quietly, folder)).result()
    except (OSError, RuntimeError, WorkerDied) as cause:
        raise RoboAssetsError(
            f"{folder}: The samples could not be written ({' '.join(str(cause).split())}). "
            "Check its permissions and the free space there."
        ) from None


def _write_quietly(folder: Path) -> None:
    from robo_assets.samples.demo import write_demo

    sys.stderr = io.StringIO()  # h5py prints a traceback for all that it cannot close
    write_demo(folder)


def _holds_recordings(home: Home) -> bool:
    from robo_assets.config.loading import load_config
    from robo_assets.records import manifests
    from robo_assets.storage.listing import walk

    variants = load_config(home).variants.values()
    elsewhere = any(
        settings.raw or settings.out for by_name in variants for settings in by_name.values()
    )
    folders = walk(home.root / "raw")
    in_raw = any(
        listing.files or listing.broken or os.path.islink(folder) for folder, listing in folders
    )
    return elsewhere or in_raw or any(manifests.entries(home))


def _suggest(home: Home, as_given: Path) -> None:
    from robo_assets.records import manifests

    manifest = next(manifests.all_current(home, "yor_patch_dataset"), None)
    traced = [output for output in manifest.files if output.frames] if manifest else []
    commands = ["review", "status", f'sql "{_QUERY}"', "report", "ui"]
    if traced:
        commands.insert(3, f"why {shlex.quote(traced[0].file.path)} --frame 3")
    script = Path(sys.argv[0])
    on_path = shutil.which("robo-assets") == str(script) or script.name != "robo-assets"
    program = "robo-assets" if on_path else shlex.quote(os.path.relpath(script))
    click.echo("\nOn purpose, one sample episode is broken and one is mostly idle. Try next:\n")
    click.echo(f"  export {HOME_VARIABLE}={shlex.quote(str(as_given))}")
    for command in commands:
        click.echo(f"  {program} {command}")
