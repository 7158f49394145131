"""`robo-assets ui`."""

import ipaddress
import os
import signal
import socket
import sys
from pathlib import Path

import click

from robo_assets.cli.options import home_option
from robo_assets.core.errors import RoboAssetsError

# Dagster warns of its own calls to these, which a user can do nothing about.
_DAGSTERS_OWN_WARNINGS = "ignore:Function `dev_command`,ignore:Parameter `owners`"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The UI has no login: whoever can reach it can build and cancel.",
)
@home_option
def ui(port: int, host: str, home: Path | None) -> None:
    """Run the Dagster UI and its sensors on this home."""
    from robo_assets.building.config import load_config
    from robo_assets.building.presence import dagster_folder
    from robo_assets.core.home import HOME_VARIABLE, Home
    from robo_assets.store.locks import Busy, give_up, lock

    config = load_config(Home.find(home))
    try:
        with lock(config.home, "ui", give_up) as descriptor:
            _require_free(host, port)
            from robo_assets.defs.instance import fail_dead_runs, open_instance

            with open_instance(config) as instance:
                fail_dead_runs(instance, config, of_ui=True)
            click.echo(f"Starting the UI for {config.home.root} at http://{host}:{port}")
            os.set_inheritable(descriptor, True)  # Dagster takes over this process, and its lock
            # After `&` a shell ignores SIGINT, and Dagster would then ignore SIGTERM too.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            folder = str(dagster_folder(config))
            os.chdir(folder)  # it imports from, and reads a .env in, the folder where it starts
            options = ["--host", host, "--port", str(port), "--log-level", "warning"]
            os.execve(
                sys.executable,
                [sys.executable, "-m", "dagster", "dev", "-m", "robo_assets.definitions", *options],
                {"PYTHONWARNINGS": _DAGSTERS_OWN_WARNINGS}
                | dict(os.environ)
                | {"DAGSTER_HOME": folder, HOME_VARIABLE: str(config.home.root)},
            )
    except Busy:
        raise RoboAssetsError(
            f"A UI is already running on {config.home.root}. Use that one, or stop it first."
        ) from None


def _require_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as trial:
            address = ipaddress.ip_address(trial.getsockname()[0])
    except OSError as cause:
        raise RoboAssetsError(
            f"The UI cannot listen on {host}:{port} ({cause.strerror}). Choose another --port."
        ) from None
    if not address.is_loopback:
        click.echo(f"warning: The UI has no login, and other machines can reach {host}.", err=True)
