"""The `robo-assets` command. Each subcommand imports what it needs when it runs."""

from importlib import import_module
from typing import Any

import click

from robo_assets import __version__
from robo_assets.cli.rows import harmless
from robo_assets.core.errors import RoboAssetsError, UsageError

# In the order of --help: command -> module.
_COMMANDS = {
    name: "exclude" if name == "include" else name
    for name in (
        *("demo", "init", "build", "status", "ui", "sql", "why", "impact", "verify"),
        *("exclude", "include", "snapshot", "report", "watch", "convert"),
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

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RoboAssetsError as cause:
            _complain(str(cause))
            ctx.exit(2 if isinstance(cause, UsageError) else 1)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as cause:
            where = f"{cause.filename}: " if cause.filename else ""
            _complain(f"{where}{cause.strerror or cause}. Check its permissions and its disk.")
            ctx.exit(1)


def _complain(text: str) -> None:
    click.echo("error: " + harmless(text, keep="\n"), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="robo-assets")
def main() -> None:
    """Turn raw robot recordings into training datasets, and trace every frame back."""
