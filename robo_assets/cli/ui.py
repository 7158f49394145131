"""`robo-assets ui`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click

from robo_assets.cli.listening import listen
from robo_assets.cli.options import home_option
from robo_assets.core.errors import RoboAssetsError

_WORKSPACE = Path(__file__).parents[1] / "workspace" / "workspace.yaml"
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
@click.option("--no-sensors", is_flag=True, help="Build nothing until you click.")
@home_option
def ui(port: int, host: str, no_sensors: bool, home: Path | None) -> None:
    """Run the Dagster UI with its sensors, and the review page, on this home."""
    from robo_assets.config.loading import NO_SENSORS_VARIABLE, load_config
    from robo_assets.core.home import HOME_VARIABLE, Home
    from robo_assets.records.liveness import present
    from robo_assets.records.locks import Busy, give_up, lock

    config = load_config(Home.find(home))
    try:
        with lock(config.home, "ui", give_up) as descriptor:
            listen("The UI", host, port).close()
            from robo_assets.defs.instance import fail_dead_runs
            from robo_assets.workspace.command_runs import command_runs
            from robo_assets.workspace.user_assets import UserAssets

            user_assets = UserAssets(config)  # a fault in the user's file reads best here
            click.echo(f"Starting the UI for {config.home.root} at http://{host}:{port}")
            with present(config.home, ()) as token, command_runs(config, "ui", token) as runs:
                fail_dead_runs(runs.instance, config, of_ui=True)
                runs.check()
                user_assets.restore(runs.instance)
            os.set_inheritable(descriptor, True)  # Dagster takes over this process, and its lock
            # After `&` a shell ignores SIGINT, and Dagster would then ignore SIGTERM too.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            _start_review(config.home.root)
            folder = str(config.dagster_folder)
            # It imports from, and reads a .env in, the folder where it starts. A downloaded home
            # must bring neither.
            os.chdir(_WORKSPACE.parent)
            options = ["--host", host, "--port", str(port), "--log-level", "warning"]
            os.execve(
                sys.executable,
                [sys.executable, "-m", "dagster", "dev", "-w", str(_WORKSPACE), *options],
                {"PYTHONWARNINGS": _DAGSTERS_OWN_WARNINGS}
                | dict(os.environ)
                | {"DAGSTER_HOME": folder, HOME_VARIABLE: str(config.home.root)}
                | {NO_SENSORS_VARIABLE: "1" if no_sensors else ""},
            )
    except Busy:
        raise RoboAssetsError(
            f"A UI is already running on {config.home.root}. Use that one, or stop it first."
        ) from None


def _start_review(home: Path) -> None:
    """It ends when the pipe to it closes, however this process ends."""
    reader, writer = os.pipe()
    command = [sys.executable, "-P", "-m", "robo_assets", "review", "--beside-ui"]
    subprocess.Popen([*command, "--home", str(home)], stdin=reader)
    os.close(reader)
    os.set_inheritable(writer, True)
