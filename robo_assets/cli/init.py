"""`robo-assets init`."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from robo_assets.cli.advice import with_home
from robo_assets.cli.options import home_option
from robo_assets.core.errors import UsageError

_HEADING = """\
# Settings of this robo-assets home. Each line shows its default: remove the # to change it.
# Relative folders start at this file.
"""
_SET = """\
## A set takes episodes of any source, and can be exported. Give each a table of its own.
## `robo-assets settings sets` lists its keys.
# [sets.mugs]
# where = "task ILIKE '%mug%'"
# export = ["lerobot_v3"]
"""
_SEARCH = """\
## Search finds episodes by what their pictures show. It needs the extra `search`.
# [search]
# model = "google/siglip-base-patch16-224"
"""
_VARIANT = """\
# A variant is built beside the default, under out/<name>/, and may override any setting.
# [strips.variants.px128]
# target_size = 128
"""


@click.command()
@home_option
def init(home: Path | None) -> None:
    """Make a home with a commented config."""
    from robo_assets.core.home import Home
    from robo_assets.pipelines import PIPELINES
    from robo_assets.records.atomic_io import write_atomically

    robo_home = Home.at(home)
    if robo_home.embedded:
        raise UsageError(
            f"{robo_home.root} is an output folder of `convert`. Choose another folder."
        )
    for pipeline in PIPELINES:
        folder = robo_home.root / "raw" / pipeline.source
        if not folder.is_symlink():
            folder.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(robo_home.config_file):
        click.echo(f"Kept {robo_home.config_file} as it is.")
    else:
        write_atomically(robo_home.config_file, commented_config().encode())
        click.echo(f"Wrote {robo_home.config_file}.")
    then = with_home("run `robo-assets build`")
    click.echo(f"Put recordings in the folders of {robo_home.root / 'raw'}, then {then}.")


def commented_config() -> str:
    from robo_assets.pipelines import PIPELINES

    parts = [_HEADING, *_entries("top")]
    for pipeline in (pipeline for pipeline in PIPELINES if pipeline.source):
        for table in pipeline.tables:
            parts += [f"[{table}]  # raw/{pipeline.source}", *_entries(table)]
    return "\n".join([*parts, _SET, _SEARCH, _VARIANT])


def _entries(table: str) -> Iterator[str]:
    from robo_assets.config.loading import CONFIG_VERSION
    from robo_assets.config.reference import keys_of

    for name, default, meaning in keys_of(table):
        if (table, name) == ("top", "version"):  # a file without it is of version 1
            yield f"## {meaning}\n{name} = {CONFIG_VERSION}\n"
        else:
            yield f"## {meaning}\n# {name} = {default or '…  (not set)'}\n"
