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
@click.option("--editing", is_flag=True, help="Also allow your edits to it, for the next 12 hours.")
@click.option("--dry-run", is_flag=True, help="Only show the code, and whether it is allowed.")
@click.option("--revoke", is_flag=True, help="Take the allowance back.")
@home_option
def allow(
    names: Sequence[str],
    config: Path | None,
    editing: bool,
    dry_run: bool,
    revoke: bool,
    home: Path | None,
) -> None:
    """Let a config's own transforms and `definitions` run on this machine.

    They are Python code, and can do all that you can. Without a NAME, such as
    lab.poses:AddHandPose or my_assets.py, it allows all that the config names now. Code that
    has changed must be allowed again.
    """
    from robo_assets.sets.user_transforms import allowances
    from robo_assets.sets.user_transforms.code import find_code

    if revoke + dry_run + editing > 1:
        raise UsageError("Give only one of --editing, --dry-run and --revoke.")
    file, named = _named_code(config, home)
    if revoke:  # also one that the config no longer names
        for name in names or named:
            state = "is no longer" if allowances.revoke(file, name) else "was not"
            click.echo(harmless(f"{name} {state} allowed."))
        return
    if not named:
        raise UsageError(
            f"{file}: It has no `transforms` and no `definitions`, so there is nothing to allow."
        )
    for name in (name for name in names if name not in named):
        raise UsageError(f"{file}: It names no code {name!r}. {did_you_mean(name, named)}")
    for code in [find_code(name, file) for name in names or named]:
        unallowed = allowances.unallowed_files(code)
        if not dry_run:
            allowances.allow(code, editing=editing)
        state = "not allowed" if dry_run and unallowed else "allowed"
        edits = f", with your edits of the next {allowances.EDITING_HOURS} hours" * editing
        lines = [f"{code.name} is {state} for {file}{edits}. Its code is {code.hash[:12]}:"]
        lines += [f"  {path}{' (new or changed)' * (path in unallowed)}" for path in code.files]
        click.echo("\n".join(map(harmless, lines)))


def _named_code(config: Path | None, folder: Path | None) -> tuple[Path, list[str]]:
    """The config's file, and the names of its code."""
    from robo_assets.config.loading import load_config
    from robo_assets.config.transform_names import code_of_config, transforms_of_export
    from robo_assets.core.home import Home

    if config and folder:
        raise UsageError("Give --config or --home, and not both.")
    if config:
        return config.absolute(), transforms_of_export(config)
    home = Home.find(folder)
    if home.embedded:
        raise UsageError(
            f"{home.root} is a command's output, whose stored settings never run code. Allow the "
            "file that it was exported with: `robo-assets allow --config FILE`. Then export again."
        )
    return home.config_file, code_of_config(load_config(home))
