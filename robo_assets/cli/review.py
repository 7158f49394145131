"""`robo-assets review`."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import click

from robo_assets.cli.listening import listen
from robo_assets.cli.options import home_option
from robo_assets.core.errors import RoboAssetsError

_GRACE_SECONDS = 2


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="0 takes any free one.  [default: review_port of the config, 3001]",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The page has no login: whoever can reach it can watch, and decide unless --read-only.",
)
@click.option("--read-only", is_flag=True, help="Take no decision, and start no build.")
@click.option("--beside-ui", is_flag=True, hidden=True)  # it then ends when its input does
@home_option
def review(
    port: int | None, host: str, read_only: bool, beside_ui: bool, home: Path | None
) -> None:
    """Watch, trim, label and exclude episodes in the browser."""
    from robo_assets.config.loading import load_config
    from robo_assets.core.home import Home

    config = load_config(Home.find(home))
    port = config.general.review_port if port is None else port
    try:
        listener = listen("The review page", host, port)
    except RoboAssetsError:
        if not beside_ui:
            raise
        listener = listen("The review page", host, 0)
        note = f"warning: Port {port} is taken, and the UI's links to the review page lead there."
        remedy = f"Unless it serves this home, set review_port in {config.home.config_file}."
        click.echo(f"{note} {remedy}", err=True)

    import uvicorn

    from robo_assets.review.routes import create_app

    app = create_app(config.home, host=host, read_only=read_only)
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_GRACE_SECONDS)
    )

    def end_with_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    if beside_ui:
        threading.Thread(target=end_with_input, daemon=True).start()
    address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    click.echo(f"Review {config.home.root} at http://{address}")
    with suppress(KeyboardInterrupt):
        server.run([listener])
