"""The config's keys, with their defaults and meanings, for `init` and `settings`."""

import json
from collections.abc import Iterator

from msgspec import Struct

from robo_assets.config.loading import General, described
from robo_assets.pipelines import PIPELINES
from robo_assets.settings.hdf5 import FileSettings
from robo_assets.settings.sets import SetSettings

TABLES: dict[str, type[Struct]] = {
    "top": General,
    "sets.<name>": SetSettings,
    **{pipeline.name: pipeline.settings for pipeline in PIPELINES if pipeline.source},
    "hdf5.files.<glob>": FileSettings,
}


def keys_of(table: type[Struct]) -> Iterator[tuple[str, str | None, str]]:
    """Each key, its default as TOML if it has one, and its meaning."""
    for name, schema in described(table).items():
        default = schema.get("default")
        yield name, None if default is None else json.dumps(default), schema["description"]
