"""Writes a set's table into the config, changes it, or takes it out."""

import codecs
import os
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from robo_assets.config.loading import checked, checked_set, load_config
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import partition_key
from robo_assets.core.toml_values import as_toml, as_toml_key
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock
from robo_assets.review.config_text import ConfigText
from robo_assets.review.set_choice import require_usable, with_hashes
from robo_assets.review.set_drafts import Draft, table_digest, written_sets
from robo_assets.review.set_trial import Trial
from robo_assets.sets.recipe import TrainingSet
from robo_assets.sets.settings import SetsSettings

_NOT_SAVED = "The set was not saved"


def save_set(catalog: DuckDBPyConnection, home: Home, draft: Draft) -> None:
    """It writes only the keys that the form has changed."""
    _require_home(home)
    sets = _sets_as_seen(home, draft)
    if isinstance(where := draft.changes.get("where"), str):
        require_usable(home, where)
        before = sets.get(draft.name, {}).get("where", "")
        where = with_hashes(catalog, where.strip(), before) or None
        draft = replace(draft, changes=draft.changes | {"where": where})
    _require_valid(sets, draft)
    Trial(load_config(home), draft).require_episodes(catalog)

    def change(text: ConfigText) -> None:
        if draft.seen is None:
            text.add_table(("sets", draft.name))
        for key, value in draft.changes.items():
            if value is None:
                text.remove(("sets", draft.name, key))
            else:
                text.put(("sets", draft.name, key), value)

    with lock(home, "config"):
        sets = _sets_as_seen(home, draft)  # again, as the trial took its time
        table = draft.applied_to(sets.get(draft.name, {}))
        if not _rewrite(home, change, sets | {draft.name: table}):
            lines = [f"{as_toml_key(key)} = {as_toml(value)}" for key, value in table.items()]
            raise UsageError(
                f"{home.config_file.name} is written so that the page cannot change this set "
                "without changing more. Write it yourself, as:\n"
                + "\n".join([f"[sets.{as_toml_key(draft.name)}]", *lines])
            )


def delete_set(home: Home, draft: Draft) -> None:
    """Its outputs stay where they are."""
    _require_home(home)
    with lock(home, "config"):
        if draft.seen is None:
            raise UsageError("The set was not deleted, as its table had not loaded. Try again.")
        sets = _sets_as_seen(home, draft)
        del sets[draft.name]
        if not _rewrite(home, lambda text: text.remove(("sets", draft.name)), sets):
            raise UsageError(
                f"{home.config_file.name} is written so that the page cannot take this set out "
                "without changing more. Take it out yourself."
            )


def _require_home(home: Home) -> None:
    if home.embedded:
        raise UsageError(f"{home.root} is a command's output, which takes no sets. Use a home.")


def _sets_as_seen(home: Home, draft: Draft) -> dict[str, Any]:
    load_config(home)
    sets, file = written_sets(home), home.config_file.name
    if draft.name == "variants" or (draft.seen is None and draft.name in sets):
        raise UsageError(f"{file} already uses the name {draft.name}. Choose another.")
    if draft.seen is None and manifests.current(
        home, TrainingSet.asset, partition_key("", draft.name)
    ):
        raise UsageError(
            f"A removed set has the name {draft.name}, and a new one would replace its exports. "
            "Choose another name, or delete them first with `robo-assets build --prune`."
        )
    if draft.seen is not None and (
        draft.name not in sets or table_digest(sets[draft.name]) != draft.seen
    ):
        raise UsageError(
            f"The set {draft.name} was changed in {file} since this page loaded it, so nothing "
            "was written. Reload the page to start from what is there now."
        )
    return sets


def _require_valid(sets: dict[str, Any], draft: Draft) -> None:
    """With each of its variants too, since one wrong table would stop every command."""
    names: dict[str, object] = {name: {} for name in {*sets, draft.name} - {"variants"}}
    checked({"sets": names}, SetsSettings, _NOT_SAVED)
    table = draft.applied_to(sets.get(draft.name, {}))
    shared, own = sets.get("variants", {}), table.pop("variants", {})
    checked_set(table, _NOT_SAVED)
    table.pop("out", None)
    for variant in shared | own:
        values = table | shared.get(variant, {}) | own.get(variant, {})
        checked_set(values, f"{_NOT_SAVED}, for its variant {variant}")


def _rewrite(home: Home, change: Callable[[ConfigText], None], sets: dict[str, Any]) -> bool:
    """Whether it has written. It does so only if the file then has `sets`, and no other change."""
    path = Path(os.path.realpath(home.config_file))
    old = path.read_bytes() if path.exists() else b""
    mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
    with suppress(ValueError):  # it is not UTF-8, or the change has made it invalid
        before = old.removeprefix(mark).decode()
        text = ConfigText(before)
        change(text)
        if {"sets": {}} | tomllib.loads(str(text)) == tomllib.loads(before) | {"sets": sets}:
            write_atomically(path, mark + str(text).encode(), keep_mode=True)
            return True
    return False
