"""Which code the user has allowed. The list lies outside every home, so no download has it.

An allowance is for one name in one config file. It also holds the inode and the ctime of an empty
file beside that config. No tool copies those, so a folder that is later unpacked at the same path
does not inherit it.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.home import Home
from robo_assets.records.atomic_io import write_atomically

_MARKER = ".robo-assets-allowed"


class _Allowance(Struct, frozen=True):
    config_file: str
    name: str
    marker: str
    marker_identity: tuple[int, int]
    exported_with: str | None = None  # of an export's folder: the --config file that it follows


def allow(config_file: Path, name: str) -> None:
    _store(config_file, name, exported_with=None)


def revoke(config_file: Path, name: str) -> None:
    _record_file(config_file, name).unlink(missing_ok=True)


def is_allowed(config_file: Path, name: str) -> bool:
    allowance = _valid(config_file, name)
    return allowance is not None and allowance.exported_with is None


def extend_to_export(home: Home, config_file: Path, name: str) -> None:
    """Lets an export's folder run the transform for as long as its --config file may."""
    _store(home.config_file, name, exported_with=str(_place(config_file)))


def allowed_config(home: Home, name: str) -> Path | None:
    """The config beside which this home's transform is looked for, or None if it may not run."""
    config_file = home.config_file
    if home.embedded:  # its stored settings come with a download, so they never count
        allowance = _valid(config_file, name)
        if not (allowance and allowance.exported_with):
            return None
        config_file = Path(allowance.exported_with)
    return _place(config_file) if is_allowed(config_file, name) else None


def not_allowed(config_file: Path, name: str, command: str) -> BadInput:
    cause = f"The transform {name} is Python code that you have not allowed to run here."
    remedy = f"Read it, and if you trust it, run `{command}`."
    return BadInput("transform_not_allowed", config_file, cause, remedy)


def allowances_folder() -> Path:
    configured = os.environ.get("XDG_CONFIG_HOME", "")
    # A relative one would lie in the working folder, which may be a download.
    folder = Path(configured) if os.path.isabs(configured) else Path.home() / ".config"
    return folder / "robo-assets" / "allowed"


def _place(config_file: Path) -> Path:
    """The file itself is not followed, or a link to an allowed config would share its allowance."""
    return config_file.parent.resolve() / config_file.name


def _record_file(config_file: Path, name: str) -> Path:
    return allowances_folder() / f"{digest(str(_place(config_file)), name)}.json"


def _store(config_file: Path, name: str, exported_with: str | None) -> None:
    place = _place(config_file)
    marker = place.with_name(_MARKER)
    with suppress(OSError):
        marker.touch(exist_ok=False)
    if not os.path.lexists(marker):  # in a read-only folder, the config itself will do
        marker = place
    allowance = _Allowance(str(place), name, str(marker), _identity(marker), exported_with)
    write_atomically(_record_file(place, name), msgspec.json.encode(allowance))


def _valid(config_file: Path, name: str) -> _Allowance | None:
    with suppress(OSError, msgspec.DecodeError):
        stored = msgspec.json.decode(_record_file(config_file, name).read_bytes(), type=_Allowance)
        is_this = (stored.config_file, stored.name) == (str(_place(config_file)), name)
        if is_this and _identity(Path(stored.marker)) == stored.marker_identity:
            return stored
    return None


def _identity(marker: Path) -> tuple[int, int]:
    status = marker.lstat()
    return status.st_ino, status.st_ctime_ns
