"""`robo-assets build`."""

import sys
from pathlib import Path
from typing import Any

import click

from robo_assets.cli.options import home_option
from robo_assets.cli.running import BuildOptions, build_options, run_build


@click.command()
@click.argument("assets", nargs=-1, metavar="[ASSET]...")
@build_options
@home_option
def build(assets: tuple[str, ...], home: Path | None, **given: Any) -> None:
    """Bring assets, and what they depend on, up to date."""
    from robo_assets.building.config import load_config
    from robo_assets.building.wanted import Wanted
    from robo_assets.core.home import Home

    options = BuildOptions(**given)
    wanted = Wanted(assets, options.partition)
    sys.exit(run_build(load_config(Home.find(home)), wanted, options, "build"))
