"""Saves the page's filter as a table of the config."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from duckdb import DuckDBPyConnection
from msgspec import Struct

from robo_assets.catalog.curation import trajectory_hashes_of
from robo_assets.catalog.queries import column, listed
from robo_assets.config.loading import checked, load_config, read_toml, require_known_exports
from robo_assets.core.errors import BadInput, UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import counted, sql_literal
from robo_assets.pipelines import registered_exports
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock
from robo_assets.review import browsing
from robo_assets.sets.id_literals import IdLiteral, id_literals, with_literals
from robo_assets.sets.settings import SetsSettings
from robo_assets.sets.where import matching_ids


class NewSet(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    where: str
    export: list[str] = []


def proposed_where(
    catalog: DuckDBPyConnection, home: Home, wanted: browsing.Filter
) -> dict[str, Any]:
    """A set sees only the columns of `episodes`. Any other filter becomes a list of ids."""
    ids = browsing.matching_ids(catalog, wanted)
    query = f"""
        SELECT count(*) FROM episodes WHERE episode_id IN {listed("ids")}
            AND source NOT IN (SELECT source FROM stored.assets WHERE is_episode_table)
    """
    [barred] = column(catalog, query, ids=ids)
    why = "PNG episodes and strips cannot be in a set."
    if ids and barred == len(ids):
        raise UsageError(f"{why} Choose episodes of another source.")
    notes = [f"{why} That leaves out {barred:,} of these."] * bool(barred)
    with suppress(UsageError):
        if {"changed", "broken"}.isdisjoint(wanted.chosen.get("status", ())):
            _require_usable(home, wanted.condition)
            notes.append("New episodes that match will join it.")
            return _proposal(catalog, wanted.condition, notes)
    notes.append(
        "A set cannot ask about findings, sets or outputs, so this lists the "
        f"{counted(len(ids), 'episode')} by id. The hash beside each id lets the set follow "
        "that very recording when its dataset is renumbered or renamed."
    )
    where = f"episode_id IN ({', '.join(map(sql_literal, ids))})" if ids else "false"
    return _proposal(catalog, where, notes)


def _proposal(catalog: DuckDBPyConnection, where: str, notes: list[str]) -> dict[str, Any]:
    formats = {asset: export.title or asset for asset, export in registered_exports().items()}
    return {"where": _with_hashes(catalog, where), "note": " ".join(notes), "formats": formats}


def _with_hashes(catalog: DuckDBPyConnection, where: str) -> str:
    """Each id then says which recording it means."""
    hashes = trajectory_hashes_of(catalog, [literal.episode_id for literal in id_literals(where)])
    return with_literals(
        where,
        lambda one: IdLiteral(one.episode_id, one.trajectory_hash or hashes.get(one.episode_id)),
    )


def save_set(catalog: DuckDBPyConnection, home: Home, new: NewSet) -> None:
    """It only adds lines at the end of the file."""
    if home.embedded:
        raise UsageError(f"{home.root} is a command's output, which takes no sets. Use a home.")
    require_known_exports(new.export, "The set was not saved")
    _require_usable(home, new.where)
    values = {"where": _with_hashes(catalog, new.where.strip())} | (
        {"export": new.export} if new.export else {}
    )
    path = Path(os.path.realpath(home.config_file))
    with lock(home, "config"):
        load_config(home)
        before, old = (read_toml(path), path.read_bytes()) if path.exists() else ({}, b"")
        sets = before.get("sets", {})
        if new.name in sets or new.name == "variants":
            raise UsageError(f"{path.name} already uses the name {new.name}. Choose another.")
        names: dict[str, object] = {name: {} for name in {*sets, new.name} - {"variants"}}
        checked({"sets": names}, SetsSettings, "The set was not saved")
        table = tomlkit.dumps({"sets": {new.name: values}})
        content = old + f"\n{table}".replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
        with suppress(ValueError):
            if tomllib.loads(content.decode("utf-8-sig")) == before | {
                "sets": sets | {new.name: values}
            }:
                return write_atomically(path, content, keep_mode=True)
    raise UsageError(f"{path} is written so that no table can be added to it. Put this in: {table}")


def _require_usable(home: Home, where: str) -> None:
    try:
        matching_ids(where.strip() or "true", [], {}, home.config_file)
    except BadInput as failure:
        raise UsageError(f"{failure.finding.cause} {failure.finding.remedy}") from None
