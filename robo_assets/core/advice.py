"""How a message says where a setting goes, and which home a command is for."""

import re
import shlex
from pathlib import Path

_COMMAND = re.compile(r"`robo-assets ([a-z]+)([^`]*)`")
_WITHOUT_HOME = {"export", "inspect", "rules", "settings"}
_COMMANDS = dict.fromkeys(("yor", "lerobot", "so100"), "`convert` or `export`")
_COMMANDS |= dict.fromkeys(("hdf5", "bags", "rlds", "zarr", "sets"), "`export`")


def under(table: str) -> str:
    """Findings are stored and shown later, so the words must hold for every kind of folder."""
    commands = _COMMANDS.get(table.partition(".")[0], "`convert`")
    return f"under [{table}] (for {commands}, in a --config file)"


def naming_home(text: str, home: Path) -> str:
    """Adds --home to the commands that a message advises."""

    def completed(command: re.Match[str]) -> str:
        has_place = "--home" in command[2] or "--config" in command[2]
        if command[1] in _WITHOUT_HOME or has_place:
            return command[0]
        return f"{command[0][:-1]} --home {shlex.quote(str(home))}`"

    return _COMMAND.sub(completed, text)
