"""Makes the commands that messages advise work where they are printed, by naming the home."""

import os
from pathlib import Path

from robo_assets.core.advice import naming_home
from robo_assets.core.home import HOME_VARIABLE

_named: list[Path] = []  # the home of the running command, unless it is the default one


def advise_for(home: Path | None) -> None:
    default = os.environ.get(HOME_VARIABLE) or "data"
    _named[:] = [home] if home and os.path.realpath(home) != os.path.realpath(default) else []


def with_home(text: str) -> str:
    return naming_home(text, _named[0]) if _named else text
