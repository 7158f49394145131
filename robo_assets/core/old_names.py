"""What releases up to 1.1.0 called the LeRobot source. No other module spells those names.

Their asset `so100_episodes` is `lerobot_episodes`, and their `[so100]` also held the keys of
`[lerobot]`. What they stored is upgraded as it is read. An old name that is typed is refused.
"""

import os
import re
from pathlib import Path, PurePath
from typing import Any

OLD_ASSET, _ASSET = "so100_episodes", "lerobot_episodes"
OLD_TABLE, _TABLE = "so100", "lerobot"
RENAMED = f"The asset {OLD_ASSET!r} is now called {_ASSET!r}."

_COLUMN = re.compile(r"\basset\b", re.IGNORECASE)


def present_name(asset: str) -> str:
    return _ASSET if asset == OLD_ASSET else asset


def stored_names(asset: str) -> list[str]:
    """The folders in which an asset's records may lie."""
    return [OLD_ASSET, asset] if asset == _ASSET else [asset]


def record_path(root: Path, asset: str, name: str) -> Path:
    """`root/<asset>/<name>`, unless an earlier release keeps that record under the old name.

    A partition's history thus goes on where it began, and nothing has to be moved.
    """
    if asset == _ASSET and os.path.lexists(old := root / OLD_ASSET / name):
        return old
    return root / asset / name


def renamed_folder(before: str, after: str) -> str | None:
    """The folder of the old name in `before`, if `after` differs from it only by the new name."""
    parts = PurePath(before).parts
    for place in (place for place, part in enumerate(parts) if part == OLD_ASSET):
        if PurePath(*parts[:place], _ASSET, *parts[place + 1 :]) == PurePath(after):
            return str(PurePath(*parts[: place + 1]))
    return None


def asks_for_old_asset(sql: str) -> bool:
    """Whether SQL looks for the old name in the column `asset`, where it would match nothing."""
    return f"'{OLD_ASSET}'" in sql and bool(_COLUMN.search(sql))


def upgrade_conditions(settings: dict[str, Any]) -> None:
    """Renames the asset in each `where`, at any depth, so that every set keeps its episodes."""
    pending: list[Any] = [settings]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            where = value.get("where")
            if isinstance(where, str) and asks_for_old_asset(where):
                value["where"] = where.replace(f"'{OLD_ASSET}'", f"'{_ASSET}'")


def upgraded_conversions(stored: dict[str, Any]) -> dict[str, Any]:
    """The JSON of what `convert` and `export` stored, as version 2 stores it."""
    upgrade_conditions(stored)
    pipelines = stored.get("variants", {})
    if OLD_TABLE in pipelines:
        pipelines[_TABLE] = pipelines.pop(OLD_TABLE)
    for settings in pipelines.get(_TABLE, {}).values():
        if settings.get("episodes_out", "").endswith(f"/{OLD_ASSET}"):
            settings["episodes_out"] = settings["episodes_out"].removesuffix(OLD_ASSET) + _ASSET
    return stored
