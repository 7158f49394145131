"""Which code the user has allowed. The list lies outside every home, so no download has it.

An allowance is for one name in one config file, and for the content of its source files. Nothing
tells the user's own edit from a `git pull`, so only the user can say that edits are coming.
"""

import os
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.home import Home
from robo_assets.core.names import some
from robo_assets.records.atomic_io import write_atomically
from robo_assets.sets.user_transforms.code import Code, find_code

EDITING_HOURS = 12
_SAVING_SECONDS = 2

T = TypeVar("T")


class _Allowance(Struct, frozen=True):
    files: Mapping[str, str]  # the hash of each source file, by its path
    editing_until: float = 0


class _Export(Struct, frozen=True):
    config_file: str  # the --config file that an export's folder follows


def allow(code: Code, *, editing: bool) -> None:
    until = time.time() + EDITING_HOURS * 3600 if editing else 0
    _write(code.config_file, code.name, _Allowance(code.files, until))


def revoke(config_file: Path, name: str) -> bool:
    """Whether there was an allowance."""
    was_allowed = _read(config_file, name, _Allowance) is not None
    _record_file(config_file, name).unlink(missing_ok=True)
    return was_allowed


def unallowed_files(code: Code) -> list[str]:
    """Those that are new, changed or gone since it was allowed. It may run if there are none."""
    allowance = _read(code.config_file, code.name, _Allowance) or _Allowance({})
    changed = sorted({path for path, _ in code.files.items() ^ allowance.files.items()})
    if changed and time.time() < allowance.editing_until and all(map(_may_be_edited, changed)):
        with suppress(OSError):  # so that the day's last version stays allowed
            _write(code.config_file, code.name, replace(allowance, files=code.files))
        return []
    return changed


def allowed_code(config_file: Path, name: str, *, of_export: bool = False) -> Code:
    """Raises BadInput unless the code can be found, and the user has allowed it as it is now."""
    code = find_code(name, config_file)
    if not (changed := unallowed_files(code)):
        return code
    words = ["robo-assets", "allow", name, *["--config", str(config_file)] * of_export]
    cause = f"{name} is Python code that you have not allowed to run here."
    remedy = f"Read it, and if you trust it, run `{shlex.join(words)}`."
    if _read(config_file, name, _Allowance):
        files = some([os.path.relpath(path, code.config_file.parent) for path in changed])
        cause = f"The code of {name} has changed since you allowed it to run, in {files}."
        remedy += f" If you are working on it, add --editing to allow {EDITING_HOURS} hours' edits."
    raise BadInput("transform_not_allowed", config_file, cause, remedy)


def code_of_home(home: Home, name: str) -> Code:
    """As `allowed_code`. An export's stored settings come with a download, so they never count."""
    if not home.embedded:
        return allowed_code(home.config_file, name)
    if config_file := exported_with(home, name):
        return allowed_code(config_file, name, of_export=True)
    cause = f"{name} is Python code that you have not allowed to run here."
    remedy = "Read it, and if you trust it, run `robo-assets export … --config FILE`."
    raise BadInput("transform_not_allowed", home.root, cause, remedy)


def extend_to_export(home: Home, config_file: Path, name: str) -> None:
    """Lets an export's folder run the transform for as long as its --config file may."""
    _write(home.config_file, name, _Export(str(config_file.absolute())))


def exported_with(home: Home, name: str) -> Path | None:
    export = _read(home.config_file, name, _Export)
    return Path(export.config_file) if export else None


def allowances_folder() -> Path:
    configured = os.environ.get("XDG_CONFIG_HOME", "")
    # A relative one would lie in the working folder, which may be a download.
    folder = Path(configured) if os.path.isabs(configured) else Path.home() / ".config"
    return folder / "robo-assets" / "allowed"


def _may_be_edited(path: str) -> bool:
    """tar, unzip and rsync -a give a file the time that it had elsewhere, and editors do not."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return True
    return abs(status.st_ctime - status.st_mtime) < _SAVING_SECONDS


def _record_file(config_file: Path, name: str) -> Path:
    """The file itself is not followed, or a link to an allowed config would share its allowance."""
    place = config_file.parent.resolve() / config_file.name
    return allowances_folder() / f"{digest(str(place), name)}.json"


def _write(config_file: Path, name: str, record: _Allowance | _Export) -> None:
    write_atomically(_record_file(config_file, name), msgspec.json.encode(record))


def _read(config_file: Path, name: str, kind: type[T]) -> T | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_record_file(config_file, name).read_bytes(), type=kind)
    return None
