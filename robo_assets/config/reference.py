"""The config's keys, with their defaults and meanings, for `init` and `settings`."""

import json
from collections.abc import Collection, Iterator

from msgspec import Struct

from robo_assets.config.loading import General, described
from robo_assets.pipelines import PIPELINES, registered_exports
from robo_assets.search.settings import SearchSettings
from robo_assets.sets.settings import SetSettings
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.rlds.settings import RldsMapping
from robo_assets.sources.zarr.settings import ZarrMapping
from robo_assets.table.mapping import FileMapping

# By heading: the struct that describes a table's keys, and which of its fields they are.
TABLES: dict[str, tuple[type[Struct], Collection[str]]] = {
    "top": (General, General.__struct_fields__),
    "sets.<name>": (SetSettings, SetSettings.__struct_fields__),
    "search": (SearchSettings, ("model", "frames", "out")),
    **{
        name: (pipeline.settings, keys)
        for pipeline in PIPELINES
        if pipeline.source
        for name, keys in pipeline.tables.items()
    },
    "hdf5.files.<glob>": (FileSettings, FileSettings.__struct_fields__),
    "bags.files.<glob>": (BagMapping, BagMapping.__struct_fields__),
    "rlds.files.<glob>": (RldsMapping, RldsMapping.__struct_fields__),
    "zarr.files.<glob>": (ZarrMapping, ZarrMapping.__struct_fields__),
    "lerobot.files.<glob>": (FileMapping, FileMapping.__struct_fields__),
}


def keys_of(heading: str) -> Iterator[tuple[str, str | None, str]]:
    """Each key of a table, its default as TOML if it has one, and its meaning."""
    kind, keys = TABLES[heading]
    for name, schema in described(kind).items():
        if name in keys:
            default, meaning = schema.get("default"), schema["description"]
            if kind is SetSettings and name == "export":  # a set knows none of the formats
                meaning += f" Any of {', '.join(map(json.dumps, registered_exports()))}."
            yield name, None if default is None else json.dumps(default), meaning
