"""The user's own transforms that a config names."""

from collections.abc import Iterable
from pathlib import Path

from robo_assets.config.loading import Config, checked, read_toml
from robo_assets.pipelines import SETS
from robo_assets.sets.settings import SetSettings, SetsSettings


def transforms_of_home(config: Config) -> list[str]:
    """Of all its sets, in all variants."""
    tables = config.variants[SETS.name].values()
    sets = (
        one for table in tables if isinstance(table, SetsSettings) for one in table.sets.values()
    )
    return _named_by(sets)


def transforms_of_export(file: Path) -> list[str]:
    """Of the set in a file for `export --config`."""
    tables = checked(read_toml(file).get(SETS.name, {}), dict[str, dict[str, object]], str(file))
    return _named_by(
        checked({"transforms": table.get("transforms", [])}, SetSettings, f"{file} [sets.{name}]")
        for name, table in tables.items()
    )


def _named_by(sets: Iterable[SetSettings]) -> list[str]:
    return list(dict.fromkeys(name for settings in sets for name in settings.transforms))
