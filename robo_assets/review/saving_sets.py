"""Saves the page's filter as a table of the config."""

import os
from pathlib import Path

import tomlkit
from duckdb import DuckDBPyConnection
from msgspec import Struct

from robo_assets.catalog.database import literal
from robo_assets.config.loading import checked, load_config
from robo_assets.core.errors import BadInput, UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import counted
from robo_assets.formats.text import read_text
from robo_assets.review import browsing
from robo_assets.sets.where import matching_ids
from robo_assets.settings.sets import ExportFormat, SetsSettings
from robo_assets.store.atomic_io import write_atomically
from robo_assets.store.locks import lock


class NewSet(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    where: str
    export: list[ExportFormat] = []


def proposed_where(
    catalog: DuckDBPyConnection, home: Home, wanted: browsing.Filter
) -> dict[str, str]:
    """A set sees only the columns of `episodes`. Any other filter becomes a list of ids."""
    ids = browsing.matching_ids(catalog, wanted)
    try:
        if {"changed", "broken"}.isdisjoint(wanted.chosen.get("status", ())):
            _require_usable(home, wanted.condition)
            return {"where": wanted.condition, "note": "New episodes that match will join it."}
    except UsageError:
        pass
    return {
        "where": f"episode_id IN ({', '.join(map(literal, ids))})" if ids else "false",
        "note": f"A set cannot ask about findings, sets or outputs, so this lists the "
        f"{counted(len(ids), 'episode')} by id, and no new one will join it.",
    }


def save_set(home: Home, new: NewSet) -> None:
    """The user's comments and layout stay as they are."""
    if home.embedded:
        raise UsageError(f"{home.root} is a command's output, which takes no sets. Use a home.")
    _require_usable(home, new.where)
    path = Path(os.path.realpath(home.config_file))
    with lock(home, "config"):
        load_config(home)
        document = tomlkit.parse(read_text(path) if path.exists() else "")
        sets = document.setdefault("sets", tomlkit.table(is_super_table=True))
        if new.name in sets or new.name == "variants":
            raise UsageError(f"{path.name} already uses the name {new.name}. Choose another.")
        sets[new.name] = {"where": new.where.strip()} | (
            {"export": new.export} if new.export else {}
        )
        names: dict[str, object] = {name: {} for name in sets if name != "variants"}
        checked({"sets": names}, SetsSettings, "The set was not saved")
        write_atomically(path, tomlkit.dumps(document).encode())


def _require_usable(home: Home, where: str) -> None:
    try:
        matching_ids(where.strip() or "true", [], home.config_file)
    except BadInput as failure:
        raise UsageError(f"{failure.finding.cause} {failure.finding.remedy}") from None
