"""robo_assets.toml, checked and spread into variants."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from robo_assets.catalog.assets import RECIPES
from robo_assets.config.joining import joined
from robo_assets.config.keys import keys_at, tables_with
from robo_assets.config.stored_conversions import stored_conversions
from robo_assets.core.errors import BadInput, UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.old_names import upgrade_conditions
from robo_assets.core.recipe import Pipeline, Scope
from robo_assets.core.settings import Folder, Settings
from robo_assets.formats.text import read_text
from robo_assets.pipelines import PIPELINES, SEARCH, SETS, registered_exports
from robo_assets.search.settings import SUGGESTED_MODEL, SearchSettings
from robo_assets.sets.settings import SetSettings, SetsSettings
from robo_assets.sets.transform_rules import FORMS

T = TypeVar("T")
CONFIG_VERSION = 2
NO_SENSORS_VARIABLE = "ROBO_ASSETS_NO_SENSORS"  # set by `ui --no-sensors`
_VARIANT_NAME = re.compile(r"\w[\w-]{0,63}")
_NEAR_NAMES = ("robo-assets.toml", "robo_assets.toml.txt")


class General(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys above the first table."""

    version: Annotated[
        int, Meta(ge=1, le=CONFIG_VERSION, description="Format version of this file.")
    ] = 1
    workers: (
        Annotated[int, Meta(ge=1, description="Worker processes; else one for each usable core.")]
        | None
    ) = None
    scheduler: (
        Annotated[str, Meta(min_length=1, description="A Dask scheduler that runs the units.")]
        | None
    ) = None
    decoder_timeout_seconds: Annotated[
        float,
        Meta(gt=0, le=1e9, description="Time for a unit of work, and again for each 100 MB of it."),
    ] = 600
    settle_seconds: Annotated[
        float, Meta(ge=0, le=1e6, description="Sensors wait until files have been quiet this long.")
    ] = 15
    sensor_interval_seconds: Annotated[
        int, Meta(ge=1, le=86_400, description="Time between a sensor's looks at the raw folders.")
    ] = 10
    publish_held: Annotated[
        bool,
        Meta(description="Let sensors renumber or shrink datasets and alter a final selection."),
    ] = False
    review_port: Annotated[
        int, Meta(ge=1, le=65535, description="Of the review page, to which the Dagster UI links.")
    ] = 3001
    keep_runs: (
        Annotated[
            int, Meta(ge=1, description="Dagster runs to keep; else all that a user launched.")
        ]
        | None
    ) = None
    dagster_home: Annotated[Folder | None, Meta(description="Folder for Dagster's own state.")] = (
        None
    )
    definitions: Annotated[
        Folder | None, Meta(description="A Python file with Dagster assets of your own.")
    ] = None


@dataclass(frozen=True)
class Config:
    home: Home
    general: General
    variants: Mapping[str, Mapping[str, Settings]]  # pipeline -> variant ("" is the default)

    @property
    def dagster_folder(self) -> Path:
        """SQLite's files are writable only by their maker, so a second account gets its own."""
        configured = self.general.dagster_home
        folder = self.home.configured(configured) if configured else self.home.records / "dagster"
        if folder.exists() and folder.stat().st_uid != os.getuid():
            return folder.with_name(f"{folder.name}-{os.getuid()}")
        return folder

    @property
    def search_model(self) -> str | None:
        """None where search is off."""
        settings = self.variants[SEARCH.name].get("")
        return settings.model if isinstance(settings, SearchSettings) else None

    def affected_assets(self, pipeline: Pipeline) -> list[str]:
        """Its own. A source also has those of the sets and of search, if the config has any."""
        assets = pipeline.assets
        has_sets = any(table != SetsSettings() for table in self.variants[SETS.name].values())
        if pipeline.source and has_sets:
            assets += SETS.assets
        if pipeline.source and self.search_model:
            assets += SEARCH.assets
        return assets

    def scopes(self, pipeline: Pipeline) -> dict[str, Scope[Any]]:
        """New scopes, which remember nothing of earlier looks."""
        scopes: dict[str, Scope[Any]] = {}
        namespaces: dict[str, str] = {}
        own, sets = self.variants[pipeline.name], self.variants[SETS.name].items()
        read = {name if name in own else "" for name, table in sets if table != SetsSettings()}
        if self.search_model:  # it reads the episode tables as a set does
            read.add("")
        for variant, settings in self.variants[pipeline.name].items():
            raw = self.home.configured_input(settings.raw or os.path.join("raw", pipeline.source))
            default_namespace = f"{variant}:{pipeline.source}" if variant else pipeline.source
            namespace = namespaces.setdefault(os.path.realpath(raw), default_namespace)
            scopes[variant] = Scope(self.home, variant, settings, raw, namespace, variant in read)
        return scopes


def load_config(home: Home) -> Config:
    document = _read(home)
    where = str(home.config_file)
    names = [name for pipeline in PIPELINES for name in pipeline.tables]
    given = {name: document.pop(name) for name in names if name in document}
    general = checked(document, General, where, also_known=() if home.embedded else names)
    tables = by_pipeline(given, where, general.version)
    if home.embedded and any(tables.values()):
        raise UsageError(
            f"{where}: Pipelines take no settings here: give them to `convert` or `export`, "
            "in a --config file."
        )
    conversions = stored_conversions(home)
    if not home.embedded:  # only `export` stores a set, and a home's transforms are its config's
        conversions.pop(SETS.name, None)
    variants = {}
    for pipeline in PIPELINES:
        table = tables.get(pipeline.name, {})
        if home.embedded:
            pipeline_variants = {}
        elif pipeline is SETS:
            pipeline_variants = _set_variants(pipeline, table, where)
        elif pipeline is SEARCH:
            pipeline_variants = {"": _search_settings(tables.get(SEARCH.name), where)}
        else:
            pipeline_variants = _variants(pipeline, table, where, pipeline.name)
        for name, values in conversions.get(pipeline.name, {}).items():
            if name in pipeline_variants:
                raise UsageError(
                    f"{where}: `convert` already uses the variant {name!r}. Rename it."
                )
            pipeline_variants[name] = checked(values, pipeline.settings, f"convert {pipeline.name}")
        variants[pipeline.name] = pipeline_variants
    return Config(home, general, variants)


def by_pipeline(
    tables: dict[str, Any], file: str, version: int = 1, withheld: Collection[str] = ()
) -> dict[str, Any]:
    """One table for each pipeline that `tables` mention, as the present version means it.

    `withheld` are keys that the caller does not take, so that no message offers them.
    """
    if version == 1:
        upgrade_conditions(tables)
    result = dict(tables)
    for pipeline in (pipeline for pipeline in PIPELINES if pipeline.further_tables):
        own = {name: result.pop(name) for name in pipeline.tables if name in result}
        for name, table in own.items():  # a message then names the table that has the mistake
            _variants(pipeline, table, file, name, withheld)
        if own:
            result[pipeline.name] = joined(pipeline, own, file, version)
    return result


def _read(home: Home) -> dict[str, Any]:
    if not os.path.lexists(home.config_file):
        for misnamed in filter(os.path.exists, map(home.config_file.with_name, _NEAR_NAMES)):
            raise UsageError(f"{misnamed}: It is not read. Rename it to {home.config_file.name}.")
        return {}
    return read_toml(home.config_file)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except BadInput as cause:
        raise UsageError(str(cause)) from None
    except (ValueError, RecursionError) as cause:
        raise UsageError(
            f"{path}: It is not valid TOML: {cause}. Text needs straight quotes, "
            "and decimals a point."
        ) from None


def _variants(
    pipeline: Pipeline, table: Any, file: str, heading: str, withheld: Collection[str] = ()
) -> dict[str, Settings]:
    of_other_tables = {*pipeline.settings.__struct_fields__} - {*pipeline.tables[heading]}
    withheld = {*withheld, *of_other_tables}
    where = f"{file} [{heading}]"
    base = checked(table, dict[str, Any], where)
    overlays = checked(base.pop("variants", {}), dict[str, dict[str, Any]], f"{where} variants")
    variants = {"": checked(base, pipeline.settings, where, ["variants"], withheld)}
    # A variant's outputs are its own, wherever the default's go.
    inherited = {key: value for key, value in base.items() if key.split("_")[-1] != "out"}
    for name, overlay in overlays.items():
        where = f"{file} [{heading}.variants.{name}]"
        _check_variant_name(name, where)
        variants[name] = checked(inherited | overlay, pipeline.settings, where, withheld=withheld)
    return variants


def _set_variants(pipeline: Pipeline, table: Any, file: str) -> dict[str, Settings]:
    """`[sets.variants.<variant>]` applies to every set, and `[sets.<name>.variants.…]` to one."""
    overlays_type = dict[str, dict[str, Any]]
    if isinstance(table, dict) and (
        key := next((k for k in table if not isinstance(table[k], dict)), None)
    ):
        raise UsageError(f"{file} [sets]: {key} belongs to one set. Put it under [sets.<name>].")
    tables = checked(table, overlays_type, f"{file} [sets]")
    shared = checked(tables.pop("variants", {}), overlays_type, f"{file} [sets.variants]")
    variants: dict[str, dict[str, SetSettings]] = {"": {}}
    for name, base in tables.items():
        own = checked(base.pop("variants", {}), overlays_type, f"{file} [sets.{name}.variants]")
        variants[""][name] = checked_set(base, f"{file} [sets.{name}]", ["variants"])
        base.pop("out", None)
        for variant in shared | own:
            _check_variant_name(variant, where := f"{file} [sets.{name}.variants.{variant}]")
            values = base | shared.get(variant, {}) | own.get(variant, {})
            variants.setdefault(variant, {})[name] = checked_set(values, where)
    return {
        variant: checked({"sets": msgspec.to_builtins(sets)}, pipeline.settings, f"{file} [sets]")
        for variant, sets in variants.items()
    }


def _search_settings(table: Any, file: str) -> Settings:
    """Search has no variants, and no raw folder of its own."""
    if table is None:
        return SearchSettings()
    where = f"{file} [search]"
    settings = checked(table, SearchSettings, where, withheld=["raw"])
    if settings.raw:
        raise UsageError(f"{where}: It takes no `raw`, as it reads every source. Remove that key.")
    if not settings.model:
        raise UsageError(f'{where}: It names no model. Add model = "{SUGGESTED_MODEL}".')
    return settings


def checked_set(values: Any, where: str, also_known: list[str] | None = None) -> SetSettings:
    settings = checked(values, SetSettings, where, also_known)
    require_known_exports(settings.export, where)
    return settings


def require_known_exports(names: Iterable[str], where: str) -> None:
    known = registered_exports()
    for name in names:
        if name not in known:
            raise UsageError(f"{where}: There is no export {name!r}. {did_you_mean(name, known)}")


def _check_variant_name(name: str, where: str) -> None:
    if not _VARIANT_NAME.fullmatch(name):
        raise UsageError(f"{where}: Name a variant with up to 64 letters, digits, _ and -.")
    if name in {"mimicgen", "sets", *RECIPES}:
        raise UsageError(f"{where}: out/{name} is an asset's folder. Choose another name.")


def checked(
    values: Any,
    kind: type[T],
    where: str,
    also_known: Collection[str] | None = None,
    withheld: Collection[str] = (),
) -> T:
    """`values` as `kind`, or a usage error that names the key.

    Of the table's own keys, a message offers `also_known` too, and none of `withheld`.
    """
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as cause:
        problem, _, place = str(cause).partition(" - at `$")
        place = place.strip(".`")
    if unknown := re.fullmatch(r"(?s)Object contains unknown field `(.*)`", problem):
        key, known = unknown[1], keys_at(kind, place)
        if not place:
            known = {*known, *(also_known or ())} - {*withheld}
        inside = f" in {place}" if place else ""
        advice = did_you_mean(key, known - {key}, most=len(known))
        if holders := [name for name in tables_with(key, kind, place) if name in known]:
            advice = f"It is a key of {' and of '.join(holders)}. {advice}"
        raise UsageError(f"{where}: Unknown key {key!r}{inside}. {advice}")
    value_text = f" = {values[place]!r}" if isinstance(values, dict) and place in values else ""
    subject = f"{place}{value_text}: " if place else ""
    message = f"{where}: {subject}{problem.replace('`', '').rstrip('.')}."
    if kind is SetSettings and (form := FORMS.get(place.partition("[")[0])):
        message += f" Write it as in {form}."
    raise UsageError(message)


def described(kind: type[Struct]) -> dict[str, dict[str, Any]]:
    """Each field's JSON schema, flattened to its type, `description` and `default`."""
    _, components = msgspec.json.schema_components([kind])
    fields = {}
    for name, schema in components[kind.__name__]["properties"].items():
        real = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
        fields[name] = (real[0] if real else {}) | schema
    return fields
