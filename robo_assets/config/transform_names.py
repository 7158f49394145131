"""The user's own code that a config names."""

from collections.abc import Iterable
from pathlib import Path

from robo_assets.config.loading import Config, checked, read_toml
from robo_assets.core.errors import UsageError
from robo_assets.pipelines import SETS
from robo_assets.sets.settings import SetSettings, SetsSettings


def definitions_file(config: Config) -> Path | None:
    if config.general.definitions is None:
        return None
    path = config.home.configured(config.general.definitions)
    if not (path.is_file() and path.suffix == ".py"):
        raise UsageError(
            f"{config.home.config_file}: `definitions` names {path}, which is no Python file. "
            "Mend the path, or remove the line."
        )
    return path


def code_of_config(config: Config) -> list[str]:
    """The transforms of all its sets, in all variants, and its file of definitions."""
    tables = config.variants[SETS.name].values()
    sets = (
        one for table in tables if isinstance(table, SetsSettings) for one in table.sets.values()
    )
    definitions = [str(config.general.definitions)] if definitions_file(config) else []
    return [*_named_by(sets), *definitions]


def transforms_of_export(file: Path) -> list[str]:
    """Of the set in a file for `export --config`."""
    tables = checked(read_toml(file).get(SETS.name, {}), dict[str, dict[str, object]], str(file))
    return _named_by(
        checked({"transforms": table.get("transforms", [])}, SetSettings, f"{file} [sets.{name}]")
        for name, table in tables.items()
    )


def _named_by(sets: Iterable[SetSettings]) -> list[str]:
    return list(dict.fromkeys(name for settings in sets for name in settings.transforms))
