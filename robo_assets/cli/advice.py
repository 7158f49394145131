"""Makes the commands that messages advise work where they are printed, by naming the home."""

import os
import re
import shlex
from pathlib import Path

from robo_assets.core.home import HOME_VARIABLE

_COMMAND = re.compile(r"`robo-assets ([a-z]+)([^`]*)`")
_WITHOUT_HOME = {"export", "inspect", "rules", "settings"}
_named: list[Path] = []  # the home of the running command, unless it is the default one


def advise_for(home: Path | None) -> None:
    default = os.environ.get(HOME_VARIABLE) or "data"
    _named[:] = [home] if home and os.path.realpath(home) != os.path.realpath(default) else []


def with_home(text: str) -> str:
    def completed(command: re.Match[str]) -> str:
        has_place = "--home" in command[2] or "--config" in command[2]
        if not _named or command[1] in _WITHOUT_HOME or has_place:
            return command[0]
        return f"{command[0][:-1]} --home {shlex.quote(str(_named[0]))}`"

    return _COMMAND.sub(completed, text)
