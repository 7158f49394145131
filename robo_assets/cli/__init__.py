"""The `robo-assets` command. Each subcommand imports what it needs when it runs."""

import sys
from importlib import import_module
from typing import Any

import click

from robo_assets import __version__
from robo_assets.cli.advice import advise_for, with_home
from robo_assets.cli.rows import harmless
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.storage.regular_files import NotAFile

# In the order of --help: command -> module.
_COMMANDS = {
    name: "exclude" if name == "include" else name
    for name in (
        *(
            "export",
            "inspect",
            "publish",
            "demo",
            "init",
            "build",
            "status",
            "findings",
            "review",
            "ui",
            "sql",
            "search",
            "why",
        ),
        *("impact", "verify", "exclude", "include", "edit", "snapshot", "diff", "du", "gc"),
        *("report", "rules", "settings", "watch", "convert", "allow"),
    )
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"{__name__}.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        advise_for(None)
        try:
            return super().main(*args, **kwargs)
        except RoboAssetsError as cause:
            _complain(str(cause))
            sys.exit(2 if isinstance(cause, UsageError) else 1)
        except OSError as cause:  # at a broken pipe click has ended quietly, as `| head` expects
            _complain(_describe(cause))
            sys.exit(1)


def _describe(cause: OSError) -> str:
    reason = cause.strerror or cause
    if isinstance(cause, NotAFile):
        return f"{cause.filename}: This is a folder, a pipe or a device. Move it away."
    if path := cause.filename2 or cause.filename:  # the second is where a copy goes
        return f"{path}: {reason}. Check its permissions and its disk."
    return f"A read or write failed: {reason}. Check the disks of the home and of $TMPDIR."


def _complain(text: str) -> None:
    click.echo("error: " + harmless(with_home(text), keep="\n"), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="robo-assets")
def main() -> None:
    """Turn raw robot recordings into training datasets, and trace every frame back."""
