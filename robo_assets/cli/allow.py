"""`robo-assets allow`."""

from collections.abc import Sequence
from pathlib import Path

import click

from robo_assets.cli.options import LocalPath, home_option
from robo_assets.cli.rows import harmless
from robo_assets.core.errors import UsageError, did_you_mean


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--config",
    type=LocalPath(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A file for `export --config`, in place of a home.",
)
@click.option("--dry-run", is_flag=True, help="Only show the code, and whether it is allowed.")
@click.option("--revoke", is_flag=True, help="Take the allowance back.")
@home_option
def allow(
    names: Sequence[str], config: Path | None, dry_run: bool, revoke: bool, home: Path | None
) -> None:
    """Let a config's own transforms and `definitions` run on this machine.

    They are Python code, and can do all that you can. Without a NAME, such as
    lab.poses:AddHandPose or my_assets.py, it allows all that the config names now.
    """
    from robo_assets.sets.user_transforms import allowances
    from robo_assets.sets.user_transforms.code import find_code, source_files

    if revoke and dry_run:
        raise UsageError("Give --revoke or --dry-run, and not both.")
    file, transforms, definitions = _named_code(config, home)
    named = [*transforms, *definitions]
    if revoke:  # also one that the config no longer names
        for name in names or named:
            was_allowed = allowances.is_allowed(file, name)
            allowances.revoke(file, name)
            click.echo(f"{name} {'is no longer' if was_allowed else 'was not'} allowed.")
        return
    if not named:
        raise UsageError(
            f"{file}: It has no `transforms` and no `definitions`, so there is nothing to allow."
        )
    for name in (name for name in names if name not in named):
        raise UsageError(f"{file}: It names no transform {name!r}. {did_you_mean(name, named)}")
    chosen = names or named
    codes = [find_code(name, file) for name in chosen if name in transforms]
    for name in (name for name in chosen if name in definitions):
        if not dry_run:
            allowances.allow(file, name)
        state = "allowed" if allowances.is_allowed(file, name) else "not allowed"
        click.echo(harmless(f"{name} is {state} for {file}."))
    for code in codes:
        if not dry_run:
            allowances.allow(file, code.name)
        state = "allowed" if allowances.is_allowed(file, code.name) else "not allowed"
        lines = [f"{code.name} is {state} for {file}. Its code is {code.hash[:12]}:"]
        lines += [f"  {path}" for root in code.roots.values() for path in source_files(root)]
        click.echo("\n".join(map(harmless, lines)))


def _named_code(config: Path | None, folder: Path | None) -> tuple[Path, list[str], list[str]]:
    """The config's file, its transforms, and its file of definitions if it has one."""
    from robo_assets.config.loading import load_config
    from robo_assets.config.transform_names import transforms_of_export, transforms_of_home
    from robo_assets.core.home import Home

    if config and folder:
        raise UsageError("Give --config or --home, and not both.")
    if config:
        return config.absolute(), transforms_of_export(config), []
    home = Home.find(folder)
    if home.embedded:
        raise UsageError(
            f"{home.root} is a command's output, whose stored settings never run code. Allow the "
            "file that it was exported with: `robo-assets allow --config FILE`. Then export again."
        )
    loaded = load_config(home)
    definitions = [str(loaded.general.definitions)] if loaded.general.definitions else []
    return home.config_file, transforms_of_home(loaded), definitions
