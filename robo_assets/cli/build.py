"""`robo-assets build`."""

import sys
from pathlib import Path
from typing import Any

import click

from robo_assets.api.building import BuildOptions, chosen_assets
from robo_assets.cli.options import home_option
from robo_assets.cli.running import build_options, run_build


@click.command()
@click.argument("assets", nargs=-1, metavar="[ASSET]...")
@build_options
@home_option
def build(assets: tuple[str, ...], home: Path | None, **flags: Any) -> None:
    """Bring assets, and what they depend on, up to date."""
    from robo_assets.config.loading import load_config
    from robo_assets.core.home import Home

    options, config = BuildOptions(**flags), load_config(Home.find(home))
    selection, user_assets = chosen_assets(config, assets, options.partition)
    sys.exit(run_build(config, selection, options, "build", user_assets))
