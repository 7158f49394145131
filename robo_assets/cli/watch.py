"""`robo-assets watch`: records when running MimicGen workers make their episodes."""

import math
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.options import LocalPath, home_option
from robo_assets.cli.rows import harmless
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.names import counted, printable

if TYPE_CHECKING:
    from robo_assets.labs.mimicgen.poller import Poller, Worker


@click.command()
@click.option(
    "--run-root",
    "--run_root",
    type=LocalPath(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder that holds the workers.  [default: the home's campaign]",
)
@click.option("--variant", default="", metavar="NAME", help="Watch this campaign of the home.")
@click.option(
    "--interval",
    type=click.FloatRange(0.01, 3600),
    default=1,
    show_default=True,
    metavar="SECONDS",
    help="Time between polls.",
)
@click.option("--once", is_flag=True, help="Poll once, as from cron.")
@home_option
def watch(
    run_root: Path | None, variant: str, interval: float, once: bool, home: Path | None
) -> None:
    """Record when running MimicGen workers make their episodes.

    MimicGen deletes the only record of that when a worker finishes. This appends each new name to
    episode_times.tsv, until Ctrl-C. It needs no home, and can be restarted at any time.
    """
    from robo_assets.labs.mimicgen.poller import Poller

    if run_root and variant:
        raise UsageError("Give --run-root or --variant, not both.")
    if math.isnan(interval):
        raise UsageError("--interval is not a number. Give it in seconds.")
    poller = Poller(run_root.absolute() if run_root else _campaign_folder(home, variant))
    click.echo(f"Recording to {printable(str(poller.file))}")
    if once:
        workers = poller.poll()
        _append(poller)
        _print_changes(None, workers)
    else:
        _keep_polling(poller, interval)


def _campaign_folder(folder: Path | None, variant: str) -> Path:
    from robo_assets.config.loading import load_config
    from robo_assets.core.home import Home
    from robo_assets.pipelines import MIMICGEN

    home = Home.at(folder)
    if not home.exists:
        raise UsageError(f"{home.root} is not a home. Name the workers' folder with --run-root.")
    scopes = load_config(home).scopes(MIMICGEN)
    if not variant and len(scopes) == 1:  # a folder of `convert` has no default campaign
        (variant,) = scopes
    if variant not in scopes:
        raise UsageError(
            f"{home.root} has no {variant or 'default'} MimicGen campaign. Name one with "
            f"--variant, or give --run-root. {did_you_mean(variant, filter(None, scopes))}"
        )
    root = scopes[variant].raw
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder. Make it, or name another with --run-root.")
    return root


def _keep_polling(poller: "Poller", interval: float) -> None:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    last_printed, failing = None, False
    try:
        while True:
            workers = poller.poll()
            failing = not _save(poller, quietly=failing)
            _print_changes(last_printed, workers)
            last_printed = workers
            time.sleep(interval)
    except KeyboardInterrupt:
        poller.poll()
        _append(poller)
    finally:
        signal.signal(signal.SIGTERM, before)


def _append(poller: "Poller") -> None:
    """A failed write leaves whole lines only: a time that was cut short would be believed."""
    from robo_assets.records.atomic_io import writing

    size = poller.file.stat().st_size if poller.file.exists() else 0
    try:
        with writing(poller.file):
            poller.save()
    except OSError:
        with suppress(OSError):
            added = poller.file.read_bytes()[size:]
            if torn := added.rpartition(b"\n")[2]:
                os.truncate(poller.file, size + len(added) - len(torn))
        raise


def _save(poller: "Poller", *, quietly: bool) -> bool:
    try:
        _append(poller)
    except OSError as cause:
        if not quietly:
            click.echo(
                f"warning: {printable(str(poller.file))}: It cannot be written ({cause.strerror}). "
                "New names are kept in memory until it can: mend that before you stop watching.",
                err=True,
            )
        return False
    return True


def _print_changes(before: "dict[str, Worker] | None", workers: "dict[str, Worker]") -> None:
    if before is None and not workers:
        click.echo("No workers yet: looking for <worker>/<worker>/tmp/")
    for name, worker in workers.items():
        if before is None or before.get(name) != worker:
            seen = counted(worker.successes, "episode")
            click.echo(f"{harmless(name)}: {worker.state}, {seen} seen")
