"""A set as its form holds it: the table that the form loaded, and what has been changed since."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from robo_assets.config.loading import Config, checked_set, read_toml
from robo_assets.core.digest import digest
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.pipelines import SETS, registered_exports
from robo_assets.review.footage import NotFound
from robo_assets.sets.settings import SetSettings, SetsSettings

# The page has no login, so it neither names code to run nor chooses where files are written.
_CHANGEABLE = {*SetSettings.__struct_fields__} - {"transforms", "out"}


class Draft(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    changes: dict[str, Any] = {}  # by key; None takes the key out
    seen: str | None = None  # the digest of the table that was loaded; None for a new set
    form: str = ""  # tells one open form from another

    def __post_init__(self) -> None:
        if barred := sorted(self.changes.keys() - _CHANGEABLE):
            raise UsageError(f"The page cannot set `{barred[0]}`. Write it in the config yourself.")

    def applied_to(self, table: Mapping[str, Any]) -> dict[str, Any]:
        changed = {**table, **self.changes}
        return {key: value for key, value in changed.items() if value is not None}

    def settings(self, config: Config) -> SetSettings:
        """As a build would get them, once they are saved."""
        before = configured_sets(config).get(self.name) if self.seen else None
        table = msgspec.to_builtins(before) if before else {}
        return checked_set(self.applied_to(table), "This set")


def configured_sets(config: Config) -> dict[str, SetSettings]:
    settings = config.variants[SETS.name].get("")
    return settings.sets if isinstance(settings, SetsSettings) else {}


def written_sets(home: Home) -> dict[str, Any]:
    """The file's [sets], as it is written."""
    document = read_toml(home.config_file) if home.config_file.exists() else {}
    return dict(document.get("sets", {}))


def table_digest(table: Mapping[str, Any]) -> str:
    """The order of `cameras` decides which is matched first, so the order counts."""
    return digest(msgspec.json.encode(table).decode())


def form_of(config: Config, name: str) -> dict[str, Any]:
    """What the form starts from. Without a name, it is that of a new set."""
    if config.home.embedded:
        raise UsageError(f"{config.home.root} is a command's output, which takes no sets.")
    formats = {asset: export.title or asset for asset, export in registered_exports().items()}
    if not name:
        return {"table": {}, "seen": None, "formats": formats}
    if name not in configured_sets(config):
        raise NotFound(f"{config.home.config_file.name} has no set {name}.")
    table = written_sets(config.home)[name]
    return {"table": table, "seen": table_digest(table), "formats": formats}
