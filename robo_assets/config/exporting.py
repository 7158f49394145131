"""Makes an `export` command the config of its output folder: its sources, and one set."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from robo_assets.config.conversions import embed
from robo_assets.config.loading import Config, by_pipeline, checked, load_config, read_toml
from robo_assets.config.named_folders import folder_settings
from robo_assets.config.stored_conversions import store_conversions, stored_conversions
from robo_assets.core.errors import BadInput, UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.recipe import Pipeline, Scope
from robo_assets.pipelines import PIPELINES, SETS, registered_exports
from robo_assets.records import manifests
from robo_assets.records.locks import lock
from robo_assets.sets.settings import VALIDATION_SUFFIX, SetSettings
from robo_assets.sets.user_transforms import allowances
from robo_assets.table.source import EpisodeTable
from robo_assets.table.task_folders import TaskFolders

SET_NAME = "export"
_OF_THE_SO100_INDEX = {
    "where",
    "fps",
    "height",
    "width",
    "validation_share",
    "cache",
    "cameras",
    "sets",
}

Tables = dict[str, dict[str, Any]]  # settings, by pipeline
GivenConfig = Path | Mapping[str, Any]  # a TOML file, or its tables
# An export decides these itself, or has no use for them.
NOT_OF_AN_EXPORTS_SET = ("out", "export", "cache")
_NOT_OF_ITS_SOURCES = ("raw", "only", "names", "out", "episodes_out", "variants")


def export_config(
    home: Home,
    paths: Sequence[Path],
    flags: Mapping[str, Any],
    file: GivenConfig | None,
    *,
    record: bool,
) -> Config:
    """`home` is the output folder. `flags` are settings of the set, and outrank those of `file`."""
    _require_apart(home, paths)
    sources = list(filter(finds_its_recordings, PIPELINES))
    given = _given_tables(file, sources) if file else {}
    settings = given.pop(SETS.name, {}) | dict(flags) | {"out": "."}
    if "cache" in settings:
        where = file if isinstance(file, Path) else "export"
        raise UsageError(f"{where}: `cache` is for training on a set in a home. Leave it out here.")
    whole = checked(settings, SetSettings, "export", withheld=NOT_OF_AN_EXPORTS_SET)
    _require_allowed(whole.transforms, file)
    _require_same_format(home, whole)
    if "validation_share" not in flags:
        _require_same_share(home, whole.validation_share)
    tables = _source_tables(home, paths, sources, given) | {
        SETS.name: {"sets": {SET_NAME: settings}}
    }
    variants: dict[str, Any] = {pipeline.name: {} for pipeline in PIPELINES}
    for pipeline in (pipeline for pipeline in PIPELINES if pipeline.name in tables):
        variants[pipeline.name][""] = checked(tables[pipeline.name], pipeline.settings, "export")
    if record:
        embed(home)
    if isinstance(file, Path) and home.embedded:
        for name in whole.transforms:
            if record or not allowances.exported_with(home, name):
                allowances.extend_to_export(home, file, name)
    if not record:
        return replace(load_config(home), variants=variants)
    with lock(home, "conversions"):
        stored = stored_conversions(home)
        for name in variants:
            stored.setdefault(name, {}).pop("", None)
            stored[name] |= {"": tables[name]} if name in tables else {}
        store_conversions(home, stored)
        return load_config(home)


def _require_allowed(transforms: Sequence[str], file: GivenConfig | None) -> None:
    for name in transforms:
        if not isinstance(file, Path):
            raise UsageError("`transforms` are named only in a config file. Give one.")
        allowances.allowed_code(file, name, of_export=True)


def _require_apart(home: Home, paths: Sequence[Path]) -> None:
    if home.exists and not home.embedded:
        raise UsageError(f"{home.root} is a home. Give the export a folder of its own.")
    for folder in (home.root, home.root.with_name(home.root.name + VALIDATION_SUFFIX)):
        for path in paths:
            if folder.is_relative_to(path) or path.is_relative_to(folder):
                raise UsageError(
                    f"{folder} and {path} lie in one another, so the export would be taken for a "
                    "recording, or replace one. Choose another --out-dir."
                )


def _require_same_format(home: Home, settings: SetSettings) -> None:
    for asset in registered_exports().keys() - set(settings.export):
        if manifests.current(home, asset, SET_NAME):
            raise UsageError(f"{home.root} holds a {asset} export. Choose another --out-dir.")


def _require_same_share(home: Home, from_file: float | None) -> None:
    """A file's smaller share may only show that the flag which outranked it was forgotten."""
    stored = stored_conversions(home).get(SETS.name, {}).get("", {})
    last = stored.get("sets", {}).get(SET_NAME, {}).get("validation_share")
    if last and from_file is not None and from_file < last:
        raise UsageError(
            f"The last export to {home.root} held out a share of {last}, and this one would train "
            f"on some of it. To keep it out: --validation-share {last}. To lower the share: "
            f"--validation-share {from_file}."
        )


def finds_its_recordings(pipeline: Pipeline) -> bool:
    """Whether it can tell its recordings from others, and read only the folders that are named."""
    takes_any_folder = any(isinstance(recipe, TaskFolders) for recipe in pipeline.recipes)
    can_be_narrowed = "only" in pipeline.settings.__struct_fields__
    return bool(pipeline.source) and can_be_narrowed and not takes_any_folder


def _given_tables(given: GivenConfig, sources: Sequence[Pipeline]) -> Tables:
    file = str(given) if isinstance(given, Path) else "config"
    tables = checked(read_toml(given) if isinstance(given, Path) else given, Tables, file)
    known = [*(name for pipeline in sources for name in pipeline.tables), SETS.name]
    for name in tables.keys() - known:
        offered = [*(pipeline.name for pipeline in sources), SETS.name]
        raise UsageError(f"{file}: `export` takes no table [{name}]. {did_you_mean(name, offered)}")
    for name in ("lerobot", "so100"):
        for key in sorted(tables.get(name, {}).keys() & _OF_THE_SO100_INDEX):
            raise UsageError(
                f"{file}: [{name}] {key} has no effect on an export. Use [sets.export]."
            )
    tables = by_pipeline(tables, file, withheld={*_NOT_OF_ITS_SOURCES, *_OF_THE_SO100_INDEX})
    sets = checked(tables.get(SETS.name, {}), Tables, f"{file} [sets]")
    if "variants" in sets:
        raise UsageError(f"{file}: `export` takes no variants. Put their settings into the set.")
    if len(sets) > 1:
        raise UsageError(f"{file}: It has the sets {', '.join(sets)}. Give `export` only one.")
    for pipeline in sources:
        table, where = tables.get(pipeline.name, {}), f"{file} [{pipeline.name}]"
        withheld = {*_NOT_OF_ITS_SOURCES, *chain(*pipeline.further_tables.values())}
        checked(table, pipeline.settings, where, withheld=withheld)
    return tables | {SETS.name: next(iter(sets.values()), {})}


def source_scopes(
    home: Home, paths: Sequence[Path], file: GivenConfig | None
) -> dict[str, Scope[Any]]:
    """By pipeline, those under which an export of these paths would read them."""
    sources = list(filter(finds_its_recordings, PIPELINES))
    tables = _source_tables(home, paths, sources, _given_tables(file, sources) if file else {})
    return {one.name: _scope(home, one, tables[one.name]) for one in sources if one.name in tables}


def episode_table(pipeline: Pipeline) -> EpisodeTable[Any]:
    return next(recipe for recipe in pipeline.recipes if isinstance(recipe, EpisodeTable))


def _scope(home: Home, pipeline: Pipeline, table: Mapping[str, Any]) -> Scope[Any]:
    settings = checked(table, pipeline.settings, "export")
    return Scope(home, "", settings, Path(table["raw"]), pipeline.source, feeds_sets=True)


def _source_tables(
    home: Home, paths: Sequence[Path], sources: Sequence[Pipeline], given: Tables
) -> Tables:
    """Each source takes those of the paths in which it finds recordings."""
    tables, unread, stored = {}, dict.fromkeys(paths), stored_conversions(home)
    for pipeline in sources:
        own = {
            key: value
            for key, value in given.get(pipeline.name, {}).items()
            if "out" not in key.split("_") and key != "names"
        }
        partitions = partial(_partitions, home, pipeline, own)
        if taken := [path for path in paths if partitions(path.parent, [path])]:
            earlier = stored.get(pipeline.name, {}).get("", {})
            tables[pipeline.name] = own | folder_settings(taken, partitions, earlier)
            unread = {path: None for path in unread if path not in taken}
    if unread:
        first, *others = unread
        cause = " ".join(["It holds no recordings.", *(f"Nor does {path}." for path in others)])
        kinds = " ".join(pipeline.description for pipeline in sources)
        raise BadInput("no_recordings", first, cause, f"Expected: {kinds}")
    return tables


def _partitions(
    home: Home, pipeline: Pipeline, given: Mapping[str, Any], raw: Path, only: Sequence[Path]
) -> Sequence[str]:
    table = {**given, "raw": str(raw), "only": [os.path.relpath(path, raw) for path in only]}
    return episode_table(pipeline).partitions(_scope(home, pipeline, table), {})
