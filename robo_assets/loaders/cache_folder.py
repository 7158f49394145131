"""Where a set's frame cache lies. The index does not say, so that a cache leaves it as it is."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.home import SNAPSHOT_FILE, Home
from robo_assets.exports.frame_cache.index import CACHE_FILE, FOLDER
from robo_assets.formats.text import read_text
from robo_assets.sets.contents import SetContents
from robo_assets.sets.index import KIND


def cache_folder(index_path: Path, contents: SetContents) -> tuple[Path | None, list[str]]:
    """None unless there is a cache or the config asks for one, and the codecs that it asks for."""
    if contents.asset is None:
        return None, []
    # The set's folder may be a link, or be reached through one.
    folders = [Path(os.path.abspath(index_path)).parent, index_path.resolve().parent]
    is_general = contents.asset == KIND
    if is_general:
        places = [folder.parent.parent / FOLDER / contents.name for folder in folders]
    else:
        places = [folder / FOLDER for folder in folders]
    built = next((place for place in places if os.path.lexists(place / CACHE_FILE)), None)
    asked = _codecs_asked_for(folders[0], contents.name, is_general)
    is_frozen = any((parent / SNAPSHOT_FILE).is_file() for parent in folders[1].parents)
    return built or (places[0] if asked else None), [] if is_frozen else asked


def _codecs_asked_for(folder: Path, name: str, is_general: bool) -> list[str]:
    """By any table that may apply to this set."""
    variant = ("variants", folder.parent.parent.name)  # a variant's outputs lie under its name
    own = ("sets", name)
    if is_general:
        tables = [own, (*own, *variant), ("sets", *variant)]
    else:
        tables = [("so100", *outer, *inner) for outer in ((), variant) for inner in ((), own)]
    files = (Home(parent).config_file for parent in folder.parents)
    for file in filter(os.path.isfile, files):
        with suppress(BadInput, OSError, ValueError):  # `build` reports on the config
            config = tomllib.loads(read_text(file))
            return [codec for table in tables if (codec := _value(config, *table, "cache"))]
    return []


def _value(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
